-- What a user of 1.0 may have made.  It runs on 1.1 too, to show what a new install would have.
CREATE EXTENSION rowlog CASCADE;
GRANT CREATE ON SCHEMA public TO app;
CREATE SCHEMA audit AUTHORIZATION auditor;
GRANT USAGE ON SCHEMA audit TO app;

SET ROLE auditor;
SELECT rowlog.create_log('audit."Odd Log"');
GRANT INSERT, SELECT ON audit."Odd Log" TO app;
ALTER VIEW audit."Odd Log_data_op_log" RENAME TO operations;
ALTER VIEW audit.operations SET (security_barrier);

SET ROLE app;
SELECT rowlog.create_log();
CREATE TABLE dklab (
    id bigserial PRIMARY KEY, stamp timestamptz NOT NULL DEFAULT now(), author bigint, rel regclass NOT NULL,
    data_old hstore NOT NULL, data_new hstore NOT NULL, operation rowlog.enum_tg_op NOT NULL, pk bigint);
CREATE TABLE completed (LIKE dklab);
CREATE SEQUENCE completed_id_seq AS integer OWNED BY completed.id;
ALTER TABLE completed ALTER id SET DEFAULT nextval('completed_id_seq'), ADD PRIMARY KEY (id);
SELECT rowlog.create_log('completed');
CREATE TABLE monthly (
    id bigserial, stamp timestamptz NOT NULL DEFAULT now(), rel regclass NOT NULL, operation text NOT NULL,
    pk text COLLATE "C", author text, data_old hstore NOT NULL, data_new hstore NOT NULL,
    PRIMARY KEY (id, stamp)) PARTITION BY RANGE (stamp);
SELECT rowlog.create_log('monthly');
CREATE TABLE monthly_old PARTITION OF monthly FOR VALUES FROM (MINVALUE) TO ('2001-01-01');
CREATE TABLE monthly_now PARTITION OF monthly FOR VALUES FROM ('2001-01-01') TO (MAXVALUE);
ALTER TABLE monthly DETACH PARTITION monthly_old;

CREATE TABLE users (id integer PRIMARY KEY, name text, password text, doc jsonb);
CREATE TABLE orders (region integer, id integer, total numeric, PRIMARY KEY (region, id)) PARTITION BY LIST (region);
CREATE TABLE orders_1 PARTITION OF orders FOR VALUES IN (1);
CREATE TABLE orders_2 PARTITION OF orders FOR VALUES IN (2);
CREATE TABLE animals (id integer PRIMARY KEY, name text);
CREATE TABLE dogs (PRIMARY KEY (id)) INHERITS (animals);
CREATE TABLE gone (id integer PRIMARY KEY, v text);
CREATE TABLE legacy (id integer PRIMARY KEY, v text);
CREATE TABLE moved (id integer PRIMARY KEY, v text);
CREATE TABLE audited (id integer PRIMARY KEY, v text);
CREATE TABLE private (id integer PRIMARY KEY, v text);
CREATE TABLE busy_a (id integer PRIMARY KEY, n integer);
CREATE TABLE busy_b (id integer PRIMARY KEY, n integer);
CREATE TABLE busy_c (id integer PRIMARY KEY, n integer);
GRANT SELECT ON audited TO auditor;
ALTER TABLE private ENABLE ROW LEVEL SECURITY;
SELECT rowlog.enable('users', 'mask=>password', 'json=>doc:object'), rowlog.enable('orders', 'rowlog=>monthly'),
       rowlog.enable('animals'), rowlog.enable('gone'), rowlog.enable('moved', 'rowlog=>completed'),
       rowlog.enable('audited', 'rowlog=>"audit.Odd Log"'), rowlog.enable('private', 'rowlog=>completed'),
       rowlog.enable('busy_a'), rowlog.enable('busy_b', 'rowlog=>monthly'), rowlog.enable('busy_c');
CREATE TRIGGER t AFTER INSERT OR UPDATE OR DELETE ON legacy
    FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud('diff=>v', 'rowlog=>dklab');

-- On the log itself.
ALTER TABLE rowlog ADD origin text NOT NULL DEFAULT 'here', ADD CONSTRAINT has_operation CHECK (rel IS NOT NULL);
CREATE UNIQUE INDEX rowlog_identity ON rowlog (id, origin);
ALTER TABLE rowlog REPLICA IDENTITY USING INDEX rowlog_identity;
CREATE INDEX by_rel ON rowlog (rel, stamp);
CREATE INDEX of_users ON rowlog (author) WHERE rel = 'users'::regclass;
CREATE STATISTICS rel_and_author ON rel, author FROM rowlog;
COMMENT ON COLUMN rowlog.rel IS 'which table';
COMMENT ON INDEX by_rel IS 'for reports';
COMMENT ON VIEW data_op_log IS 'for the help desk';
GRANT SELECT ON rowlog, data_op_log, transaction_details TO reader;
GRANT SELECT (id, rel) ON monthly TO reader;
ALTER TABLE rowlog ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_users ON rowlog TO reader USING (rel = 'users'::regclass) WITH CHECK (rel::text <> '-');
COMMENT ON POLICY only_users ON rowlog IS 'no orders';

CREATE TABLE alerts (rel text);
CREATE FUNCTION alert() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO public.alerts VALUES (NEW.rel); RETURN NULL; END';
CREATE TRIGGER alert AFTER INSERT ON monthly FOR EACH ROW WHEN (NEW.rel = 'orders'::regclass) EXECUTE FUNCTION alert();
CREATE TRIGGER unused BEFORE UPDATE OF rel ON monthly FOR EACH ROW EXECUTE FUNCTION alert();
ALTER TABLE monthly_now ENABLE ALWAYS TRIGGER alert, DISABLE TRIGGER unused;
COMMENT ON TRIGGER alert ON monthly IS 'tells the shop';

-- On its views and on rel, directly and through one another.
CREATE VIEW recent WITH (security_barrier) AS
    SELECT id, rel, rel::text AS name FROM rowlog WHERE table_name !~ 'busy';
CREATE VIEW per_table AS SELECT rel, count(*), array_agg(DISTINCT rel) AS rels FROM recent GROUP BY rel;
CREATE VIEW both_logs AS SELECT rel, id FROM recent UNION ALL SELECT rel, id FROM monthly_now WHERE table_name = 'orders';
CREATE VIEW events AS SELECT rel, event, other, count FROM rowlog.journal JOIN per_table USING (rel)
    WHERE event = 'log' AND rel::text <> '-';
CREATE VIEW diffs AS SELECT id, diff FROM data_op_log WHERE table_name !~ 'busy';
CREATE VIEW story AS SELECT id, new_values FROM rowlog.history('users', 1);
CREATE VIEW amiss AS SELECT rel, logged FROM rowlog.status WHERE rel = 'users'::regclass;
CREATE MATERIALIZED VIEW totals AS SELECT rel, count FROM per_table;
CREATE UNIQUE INDEX totals_rel ON totals (rel);
CREATE MATERIALIZED VIEW never_filled AS SELECT rel FROM totals WITH NO DATA;
CREATE VIEW on_totals AS SELECT rel::text AS name, count FROM totals;
ALTER VIEW recent ALTER id SET DEFAULT 0;
GRANT SELECT ON recent TO reader WITH GRANT OPTION;
GRANT SELECT (rel) ON totals TO reader;
COMMENT ON COLUMN per_table.rel IS 'the table';
CREATE RULE forget AS ON DELETE TO per_table DO INSTEAD DELETE FROM rowlog WHERE rel = OLD.rel;
CREATE POLICY logged ON alerts USING (rel IN (SELECT r.rel::text FROM recent r));

CREATE FUNCTION entries_of(tbl regclass) RETURNS bigint STABLE RETURN (SELECT count(*) FROM rowlog WHERE rel = tbl);
CREATE FUNCTION latest() RETURNS SETOF recent STABLE BEGIN ATOMIC SELECT * FROM recent ORDER BY id DESC LIMIT 1; END;
CREATE FUNCTION forget(id integer) RETURNS bigint RETURN rowlog.erase('users', id);
CREATE FUNCTION rehearse(entry bigint) RETURNS text RETURN (SELECT min(outcome) FROM rowlog.revert(entry, dry_run => true));
REVOKE ALL ON FUNCTION forget FROM PUBLIC;

RESET ROLE;
REVOKE EXECUTE ON FUNCTION rowlog.erase, rowlog.skip FROM PUBLIC;
GRANT EXECUTE ON FUNCTION rowlog.erase, rowlog.skip TO app WITH GRANT OPTION;
REVOKE SELECT ON rowlog.journal FROM PUBLIC;
GRANT SELECT ON rowlog.journal TO app;
CREATE PUBLICATION some_columns FOR TABLE rowlog (id, origin, rel, pk) WHERE (origin = 'here');
