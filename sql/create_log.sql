-- create_log() makes a log, or completes one and keeps its entries.
\set SHOW_CONTEXT never
CREATE SCHEMA create_log;
SET search_path = create_log, public;
CREATE ROLE regress_log_maker;
CREATE ROLE regress_log_other;
GRANT ALL ON SCHEMA create_log TO regress_log_maker;
ALTER DEFAULT PRIVILEGES IN SCHEMA create_log GRANT ALL ON TABLES TO regress_log_other, PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA create_log GRANT ALL ON SEQUENCES TO PUBLIC;
CREATE FUNCTION shape(log regclass) RETURNS text[] RETURN ARRAY(
    SELECT attname || ' ' || format_type(atttypid, NULL) FROM pg_attribute
    WHERE attrelid = log AND attnum > 0 ORDER BY attname);

-- The default log appears with the first trigger, for the table's owner and no one else.
CREATE TABLE t (id int PRIMARY KEY, a text);
ALTER TABLE t OWNER TO regress_log_maker;
CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();
SELECT relname, relowner::regrole,
       EXISTS (SELECT FROM aclexplode(relacl) WHERE grantee <> relowner) AS shared
FROM pg_class WHERE relnamespace = 'create_log'::regnamespace AND relkind IN ('r', 'v', 'S')
  AND relname <> 't' ORDER BY relname;
SELECT unnest(ARRAY['schema_name text', 'table_name text', 'old_pk text', 'transaction_id bigint',
    'statement_at timestamp with time zone', 'changed_at timestamp with time zone', 'login_role text',
    'active_role text', 'application_name text', 'query text', 'client_addr inet', 'client_port integer',
    'op_type text', 'op_note text', 'revision_id text', 'is_bot boolean', 'meta jsonb',
    'operation text', 'author text', 'pk text']) AS missing EXCEPT SELECT unnest(shape('rowlog'));
DROP TRIGGER g ON t;

-- A second call changes nothing.  Other names prefix the views.
SET ROLE regress_log_maker;
SELECT count(*) AS objects FROM pg_class WHERE relnamespace = 'create_log'::regnamespace \gset
SELECT rowlog.create_log();
SELECT count(*) = :objects AS same FROM pg_class WHERE relnamespace = 'create_log'::regnamespace;
SELECT rowlog.create_log('Folded'), rowlog.create_log('create_log."My Log"');
SELECT viewname FROM pg_views WHERE schemaname = 'create_log' ORDER BY viewname;
SELECT rowlog.create_log('t');
SELECT rowlog.create_log('two words');
SELECT rowlog.create_log(repeat('x', 50));
\set VERBOSITY sqlstate
SELECT rowlog.create_log('nowhere.rowlog');
SELECT rowlog.create_log('pg_catalog.rowlog');
\set VERBOSITY default

-- dklab's log, while it is in use.
CREATE TABLE old (
    id bigserial PRIMARY KEY, stamp timestamptz NOT NULL DEFAULT now(), author bigint,
    rel regclass NOT NULL, data_old hstore NOT NULL, data_new hstore NOT NULL,
    operation rowlog.enum_tg_op NOT NULL, pk bigint CHECK (pk IS NOT NULL)
);
CREATE INDEX ON old (rel, pk);
SELECT rowlog.enable('t', 'rowlog=>old', 'author=>id');
INSERT INTO t VALUES (1, 'before');
SELECT rowlog.create_log('old');
UPDATE t SET a = 'after';
SELECT shape('old') = shape('rowlog') AS complete;
SELECT id, table_name, data_id, author, action, raw_data, diff FROM old_data_op_log ORDER BY id;

-- A partitioned one.
CREATE TABLE parted (
    id bigserial, stamp timestamptz NOT NULL, author bigint, rel regclass, data_old hstore,
    data_new hstore, operation rowlog.enum_tg_op, pk bigint, PRIMARY KEY (id, stamp)
) PARTITION BY RANGE (stamp);
CREATE TABLE parted_all PARTITION OF parted DEFAULT;
SELECT rowlog.enable('t', 'rowlog=>parted');
INSERT INTO t VALUES (2, 'before');
SELECT rowlog.create_log('parted');
DELETE FROM t WHERE id = 2;
SELECT shape('parted_all') = shape('rowlog') AS complete;
SELECT id, table_name, data_id, action, raw_data FROM parted_data_op_log ORDER BY id;

-- A column of the user's that has a name of the full log keeps its values.
CREATE TABLE own (id serial, stamp timestamptz, author int, rel regclass, data_old hstore,
                  data_new hstore, operation varchar(10), pk int, op_note varchar(9), meta text);
INSERT INTO own (rel, op_note, meta) VALUES ('t', 'mine', 'not JSON');
SELECT rowlog.create_log('own');
UPDATE own SET meta = '[1]';
SELECT rowlog.create_log('own');
SELECT op_note, meta, shape('own') = shape('rowlog') AS complete FROM own;
SELECT seqtypid::regtype, seqmax FROM pg_sequence WHERE seqrelid = 'own_id_seq'::regclass;

-- An index that lacks entries, or cannot be searched in order, is not taken for a wanted one.
CREATE TABLE partly (LIKE rowlog);
CREATE INDEX ON partly (id) WHERE id > 10;
CREATE INDEX ON partly USING hash (id);
CREATE INDEX ON partly (old_pk COLLATE "POSIX");
SELECT rowlog.create_log('partly');
SELECT substring(indexdef FROM 'USING.*') FROM pg_indexes WHERE tablename = 'partly'
EXCEPT SELECT substring(indexdef FROM 'USING.*') FROM pg_indexes WHERE schemaname = 'create_log' AND tablename = 'rowlog'
ORDER BY 1;
SELECT (SELECT count(*) FROM pg_index WHERE indrelid = 'partly'::regclass)
     - (SELECT count(*) FROM pg_index WHERE indrelid = 'rowlog'::regclass) AS extra;

-- No column of a fixed width follows a narrower one, which would need padding.
SELECT string_agg(attlen::text, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'rowlog'::regclass AND attnum > 0;

-- The server cannot change a partition key's type.
CREATE TABLE by_table (id bigserial, stamp timestamptz, author text, rel regclass, data_old hstore,
                       data_new hstore, operation text, pk text) PARTITION BY LIST (rel);
CREATE TABLE by_table_t PARTITION OF by_table FOR VALUES IN ('t');
SELECT rowlog.create_log('by_table');
SELECT rowlog.enable('t', 'rowlog=>by_table');
INSERT INTO t VALUES (3, 'by table');
SELECT new_values FROM rowlog.history('t', 3);

-- A full log without rel gets it back, and guesses no entry's table.
CREATE TABLE lost AS TABLE old;
ALTER TABLE lost DROP rel;
SELECT rowlog.create_log('lost');
SELECT id, rel, table_name FROM lost ORDER BY id;
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA create_log CASCADE;
DROP ROLE regress_log_maker, regress_log_other;
