-- A log's side tables follow it.  This one is made by hand, as seal() or erase() would make theirs.
CREATE ROLE regress_side_owner;
CREATE ROLE regress_side_heir;
CREATE ROLE regress_side_dumper IN ROLE pg_read_all_data;
CREATE SCHEMA side_a;
CREATE SCHEMA side_b;
GRANT ALL ON SCHEMA side_a, side_b TO PUBLIC;
GRANT regress_side_heir TO regress_side_owner;
SET search_path = side_a, side_b, public;
SET ROLE regress_side_owner;
SELECT rowlog.create_log('trail');
CREATE TABLE trail_notes (note text);
CREATE CONSTRAINT TRIGGER t_rowlog_side_notes AFTER UPDATE ON trail_notes FROM trail
    FOR EACH ROW WHEN (false) EXECUTE FUNCTION suppress_redundant_updates_trigger();
INSERT INTO trail_notes VALUES ('secret');
CREATE VIEW sides AS
SELECT relnamespace::regnamespace, relname, relowner::regrole, relrowsecurity, relforcerowsecurity,
       rowlog_internal.side_table_log(oid) AS log
FROM pg_class WHERE rowlog_internal.side_table_log(oid) IS NOT NULL
  AND relnamespace IN ('side_a'::regnamespace, 'side_b'::regnamespace);
SELECT rowlog_internal.side_table('trail', 'notes'), rowlog_internal.side_table('trail', 'seals') IS NULL AS none;

-- It is no table to be logged.
SELECT count(*) FROM rowlog.status WHERE rel = 'trail_notes'::regclass;
SELECT rowlog.enable_schema('side_a', 'rowlog=>trail');
SELECT tgname FROM pg_trigger WHERE tgrelid = 'trail_notes'::regclass;

-- Whoever can dump the log can dump it, and it hides all where the log hides anything.
SET ROLE regress_side_dumper;
SET row_security = off;
TABLE trail_notes;
RESET row_security;
SET ROLE regress_side_owner;
ALTER TABLE trail ENABLE ROW LEVEL SECURITY;
SET ROLE regress_side_dumper;
TABLE trail_notes;
SET ROLE regress_side_owner;
TABLE trail_notes;
ALTER TABLE trail FORCE ROW LEVEL SECURITY;
TABLE trail_notes;
ALTER TABLE trail NO FORCE ROW LEVEL SECURITY, DISABLE ROW LEVEL SECURITY;
TABLE sides;

ALTER TABLE trail RENAME TO a_name_that_is_so_long_that_nothing_more_fits_behind_it_at_all;
TABLE sides;
CREATE TABLE audit_notes ();
ALTER TABLE a_name_that_is_so_long_that_nothing_more_fits_behind_it_at_all RENAME TO audit;
ALTER TABLE audit SET SCHEMA side_b;
ALTER TABLE audit OWNER TO regress_side_heir;
TABLE sides;

-- It goes with its log, and only so.
DROP VIEW trail_data_op_log, trail_transaction_details;
DROP TABLE audit_notes1;
BEGIN;
DROP TABLE audit_notes1, audit;
ROLLBACK;
DROP TABLE audit;
SELECT to_regclass('audit_notes1') IS NULL AS dropped, to_regclass('audit_notes') AS kept;

RESET ROLE;
SET client_min_messages = warning;
DROP SCHEMA side_a, side_b CASCADE;
DROP ROLE regress_side_owner, regress_side_heir, regress_side_dumper;
