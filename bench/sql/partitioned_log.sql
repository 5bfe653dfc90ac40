CREATE TABLE rowlog (
    id        bigserial,
    stamp     timestamptz NOT NULL DEFAULT now(),
    author    text,
    rel       regclass NOT NULL,
    data_old  hstore NOT NULL,
    data_new  hstore NOT NULL,
    operation text NOT NULL,
    pk        text COLLATE "C",
    PRIMARY KEY (id, stamp)
) PARTITION BY RANGE (stamp);

SELECT format('CREATE TABLE rowlog_%s PARTITION OF rowlog FOR VALUES FROM (%L) TO (%L)',
              to_char(month, 'YYYY_MM'), month, month + interval '1 month')
FROM generate_series(-22, 1) n,
     LATERAL (SELECT date_trunc('month', now()) + n * interval '1 month') months (month) \gexec

SELECT rowlog.create_log();
