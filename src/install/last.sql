-- Privileges and event triggers, last so that they see nothing of this script.

SELECT rowlog_internal.make_private(object, quote_ident(current_user)::regrole)
FROM unnest('{rowlog.journal,rowlog.gaps,rowlog.lastval_seq,rowlog.status}'::regclass[]) object;
GRANT SELECT ON rowlog.journal, rowlog.gaps, rowlog.lastval_seq, rowlog.status TO PUBLIC;

-- Each function checks its caller's rights, so none needs default privileges' protection.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA rowlog, rowlog_internal TO PUBLIC;

CREATE EVENT TRIGGER rowlog_ddl_start ON ddl_command_start
    WHEN TAG IN ('ALTER FOREIGN TABLE', 'ALTER PUBLICATION', 'CREATE INDEX', 'CREATE PUBLICATION',
                 'ALTER TABLE', 'CREATE TRIGGER', 'DROP EXTENSION', 'DROP FOREIGN TABLE', 'DROP OWNED',
                 'DROP INDEX', 'DROP SCHEMA', 'DROP TABLE', 'DROP TRIGGER',
                 'ALTER SCHEMA', 'CREATE TABLE')
    EXECUTE FUNCTION rowlog_internal.t_rowlog_ddl();
COMMENT ON EVENT TRIGGER rowlog_ddl_start IS 'records the entries that a log loses with a partition';
CREATE EVENT TRIGGER rowlog_ddl_end ON ddl_command_end EXECUTE FUNCTION rowlog_internal.t_rowlog_ddl();
COMMENT ON EVENT TRIGGER rowlog_ddl_end IS 'checks new rowlog triggers, and follows migrations';
CREATE EVENT TRIGGER rowlog_drop ON sql_drop EXECUTE FUNCTION rowlog_internal.t_rowlog_ddl();
COMMENT ON EVENT TRIGGER rowlog_drop IS 'follows dropped columns, triggers and tables';

ALTER EVENT TRIGGER rowlog_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER rowlog_ddl_end ENABLE ALWAYS;
ALTER EVENT TRIGGER rowlog_drop ENABLE ALWAYS;
