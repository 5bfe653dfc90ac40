-- A log that packs would not serve whole is refused, and so is DDL that would make it one.
SET client_min_messages = error;
CREATE SCHEMA pack_refusals;
SET search_path = pack_refusals, public;
CREATE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE FUNCTION outcome(commands text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE commands;
    RAISE 'allowed';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN coalesce(nullif(detail, ''), SQLERRM);
END $$;
SELECT rowlog.create_log('plain'), rowlog.create_log('packed', packed => true);
CREATE TABLE parent ();

\pset format unaligned
\pset fieldsep '\n    '
\pset tuples_only
SELECT command, outcome(format(command, 'plain') || $$; SELECT rowlog.create_log('plain', true)$$),
       outcome(format(command, 'packed'))
FROM unnest(ARRAY[
    'ALTER TABLE %s ADD tenant integer',
    'ALTER TABLE %s RENAME op_note TO note',
    'ALTER TABLE %s SET UNLOGGED',
    'ALTER TABLE %s INHERIT parent',
    'CREATE TABLE heir () INHERITS (%s)',
    'CREATE TRIGGER mine BEFORE INSERT ON %s FOR EACH ROW EXECUTE FUNCTION noop()',
    'CREATE RULE mine AS ON INSERT TO %s DO ALSO NOTIFY entries',
    'CREATE UNIQUE INDEX mine ON %s (revision_id)',
    'ALTER TABLE %s ADD CONSTRAINT mine EXCLUDE (revision_id WITH =)',
    'CREATE TABLE notes (entry bigint REFERENCES %s)',
    'CREATE PUBLICATION p FOR TABLE %s',
    'CREATE PUBLICATION p; ALTER PUBLICATION p ADD TABLE ONLY %s',
    'ALTER TABLE %s ADD CHECK (id > 0)',
    'ALTER TABLE %s ALTER author SET NOT NULL',
    'ALTER TABLE %s ALTER query TYPE text USING NULL',
    'ALTER TABLE %s ADD CHECK (id > 0) NOT VALID',
    'CREATE INDEX ON %s (author)',
    'ALTER TABLE %s SET (fillfactor = 90)'
]) command;

SELECT command, outcome(command) FROM unnest(ARRAY[
    'CREATE PUBLICATION p FOR ALL TABLES',
    'CREATE PUBLICATION p FOR TABLES IN SCHEMA pack_refusals',
    'CREATE SCHEMA sent; CREATE PUBLICATION p FOR TABLES IN SCHEMA sent; ALTER TABLE packed SET SCHEMA sent',
    'ALTER TABLE packed_packed NO INHERIT packed',
    'ALTER FOREIGN TABLE packed_packed NO INHERIT packed',
    'DROP FOREIGN TABLE packed_packed',
    'DROP TABLE packed_pieces',
    'ALTER TABLE packed_pieces SET UNLOGGED',
    'ALTER TABLE packed_pieces ALTER bytes SET STORAGE EXTERNAL',
    'ALTER TABLE packed_pieces DROP CONSTRAINT packed_pieces_pkey',
    'ALTER TABLE packed_packs ADD updated_at timestamptz',
    'ALTER TABLE packed_packs DROP entries',
    'ALTER TABLE packed_contents ALTER table_name TYPE varchar',
    'DROP INDEX packed_contents_key_terms_idx',
    'CREATE INDEX ON packed_contents USING gin (key_terms); DROP INDEX packed_contents_key_terms_idx',
    'CREATE INDEX mine ON packed_packs (size); DROP INDEX IF EXISTS mine, missing',
    'ALTER TABLE packed_pieces SET (autovacuum_enabled = on)',
    'SELECT FROM packed TABLESAMPLE SYSTEM (1)',
    'DROP EXTENSION rowlog CASCADE',
    'DROP SCHEMA rowlog CASCADE',
    'CREATE TABLE parts (LIKE plain) PARTITION BY RANGE (stamp); SELECT rowlog.create_log(''parts'', true)',
    'ALTER TABLE packed RENAME TO other; SELECT FROM other, other_pieces',
    'DROP TABLE packed CASCADE'
]) command;
\pset tuples_only off
\pset format aligned

CREATE UNIQUE INDEX CONCURRENTLY ON packed (revision_id);

-- A constraint holds for a long statement's entries too.
CREATE TABLE t (id integer PRIMARY KEY);
SELECT rowlog.enable('t', 'rowlog=>packed');
ALTER TABLE packed ADD CONSTRAINT not_90 CHECK (pk <> '90') NOT VALID;
\set VERBOSITY sqlstate
INSERT INTO t SELECT generate_series(1, 100);
ALTER TABLE packed DROP CONSTRAINT not_90;

-- So does the end of the sequence.
ALTER SEQUENCE packed_id_seq MAXVALUE 100 RESTART;
INSERT INTO t SELECT generate_series(1, 101);
ALTER SEQUENCE packed_id_seq RESTART;
INSERT INTO t SELECT generate_series(1, 100);
SELECT count(*), min(id), max(id) FROM packed;
\set VERBOSITY default

-- A sequence that was set back repeats no packed id, although the primary key sees none.
ALTER SEQUENCE packed_id_seq NO MAXVALUE;
SELECT rowlog.pack('packed') > 0 AS moved;
SELECT outcome('ALTER SEQUENCE packed_id_seq RESTART 100; DELETE FROM t WHERE id = 1');
SELECT outcome('TRUNCATE ONLY packed RESTART IDENTITY; DELETE FROM t');
SELECT outcome('ALTER SEQUENCE packed_id_seq RESTART 101; DELETE FROM t');
SELECT outcome('TRUNCATE packed RESTART IDENTITY; DELETE FROM t');

-- A right that is revoked on the log is lost on its packs and seals too, but not by the owner.
CREATE ROLE regress_pack_app;
SELECT rowlog.seal('packed') IS NOT NULL AS sealed;
CREATE VIEW rights AS
SELECT relname, pg_get_userbyid(grantee) = 'regress_pack_app' AS app,
       string_agg(privilege_type, ' ' ORDER BY privilege_type)
FROM pg_class, aclexplode(relacl)
WHERE relnamespace = 'pack_refusals'::regnamespace AND relname ~ '^packed_(packed|pieces|seals)$'
  AND privilege_type IN ('SELECT', 'DELETE', 'TRUNCATE')
GROUP BY 1, 2 ORDER BY 2, 1;
GRANT USAGE ON SCHEMA pack_refusals TO regress_pack_app;
GRANT ALL ON ALL TABLES IN SCHEMA pack_refusals TO regress_pack_app;
REVOKE SELECT (query) ON packed FROM regress_pack_app;
REVOKE DELETE, TRUNCATE ON t, packed FROM regress_pack_app, CURRENT_USER, PUBLIC;
TABLE rights;
REVOKE ALL ON packed, packed_pieces FROM regress_pack_app;
SELECT outcome('SET ROLE regress_pack_app; ' || command)
FROM unnest(ARRAY['TABLE packed_pieces', 'TRUNCATE packed_packed', 'DELETE FROM packed_packs']) command;

DROP SCHEMA pack_refusals CASCADE;
DROP ROLE regress_pack_app;
