-- rowlog.revert() never undoes only a part of a revision whose other entries have left the log.
\set SHOW_CONTEXT never
CREATE SCHEMA revert_removed;
SET search_path = revert_removed, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE TABLE t (id serial PRIMARY KEY);
SELECT rowlog.enable('t');
CREATE PROCEDURE write(revision text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM rowlog.set_context(revision_id => revision);
    INSERT INTO t DEFAULT VALUES;
END $$;
CREATE FUNCTION undoes(revision text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN count(*) FROM rowlog.revert(revision_id => revision, dry_run => true);
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RETURN 'refused';
END $$;
\set generate 'SELECT pg_sleep(0.002), rowlog.set_context() AS generated \\gset'

-- One revision goes on before the prune, one after it, and one begins after it.
:generate
\set older :generated
CALL write('across'); CALL write('resumed'); CALL write(:'older');
SELECT clock_timestamp() AS cut \gset
CALL write('across'); CALL write(:'older'); CALL write('whole');
SELECT rowlog.prune('rowlog', :'cut');
:generate
CALL write('resumed'); CALL write('whole'); CALL write(:'generated');
SELECT undoes('across'), undoes('resumed'), undoes(:'older'), undoes('whole'), undoes(:'generated');
SELECT * FROM rowlog.revert(revision_id => 'across');
SELECT outcome FROM rowlog.revert(entries => ARRAY(SELECT id FROM revert_removed.rowlog WHERE revision_id = 'across'));

-- A DELETE counts too.  Past a few hundred revisions, an id that tells its age is known to be whole.
DO 'BEGIN FOR i IN 1..300 LOOP CALL write(''many '' || i); END LOOP; END';
DELETE FROM rowlog WHERE revision_id LIKE 'many%';
:generate
CALL write('later'); CALL write(:'generated');
SELECT undoes('later'), undoes(:'generated');

-- Any other is whole if it began over a day, and its own length, after the newest removed entry.
DROP TABLE t, rowlog CASCADE;
CREATE TABLE t (id serial PRIMARY KEY);
SELECT rowlog.enable('t');
DO 'BEGIN FOR i IN 1..300 LOOP CALL write(''many '' || i); END LOOP; END';
CALL write('near'); CALL write('long'); CALL write('far');
CREATE TABLE ages AS SELECT name, age::interval
FROM (VALUES ('many%', '10 days'), ('near', '217 hours'), ('far', '215 hours'), ('long', '6 days')) v (name, age);
UPDATE rowlog SET stamp = stamp - age, changed_at = changed_at - age FROM ages WHERE revision_id LIKE name;
CALL write('long');
SELECT rowlog.prune('rowlog', now() - interval '9 days 12 hours');
CALL write('today');
SELECT undoes('near'), undoes('long'), undoes('far'), undoes('today');

DROP SCHEMA revert_removed CASCADE;
