\echo Use "CREATE EXTENSION rowlog CASCADE" or "ALTER EXTENSION rowlog UPDATE" to load this file. \quit

CREATE SCHEMA rowlog_internal;
COMMENT ON SCHEMA rowlog_internal IS 'the parts of rowlog that users do not call';
GRANT USAGE ON SCHEMA rowlog_internal TO PUBLIC;
