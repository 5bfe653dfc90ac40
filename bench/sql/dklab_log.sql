CREATE TABLE rowlog (
    id        bigserial PRIMARY KEY,
    stamp     timestamptz NOT NULL DEFAULT now(),
    author    bigint,
    rel       regclass NOT NULL,
    data_old  hstore NOT NULL,
    data_new  hstore NOT NULL,
    operation rowlog.enum_tg_op NOT NULL,
    pk        bigint
);
