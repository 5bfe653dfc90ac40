CREATE OR REPLACE FUNCTION rowlog.row_diff(rel regclass, data_old hstore, data_new hstore,
    OUT diff jsonb, OUT json_diff jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100 AS 'MODULE_PATHNAME', 'rowlog_row_diff';
COMMENT ON FUNCTION rowlog.row_diff IS 'the diffs of an entry of any log, by today''s column types';

CREATE OR REPLACE FUNCTION rowlog_internal.entry_raw_data(data_old hstore, data_new hstore, layout text) RETURNS jsonb
    LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rowlog_entry_raw_data';
COMMENT ON FUNCTION rowlog_internal.entry_raw_data IS 'data_op_log.raw_data';

CREATE OR REPLACE FUNCTION rowlog_internal.entry_diff(data_old hstore, data_new hstore, layout text) RETURNS jsonb
    LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rowlog_entry_diff';
COMMENT ON FUNCTION rowlog_internal.entry_diff IS 'data_op_log.diff';

CREATE OR REPLACE FUNCTION rowlog_internal.entry_json_diff(data_old hstore, data_new hstore, layout text) RETURNS jsonb
    LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rowlog_entry_json_diff';
COMMENT ON FUNCTION rowlog_internal.entry_json_diff IS 'data_op_log.json_diff';

CREATE OR REPLACE FUNCTION rowlog_internal.entry_time(stored text) RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_entry_time';
COMMENT ON FUNCTION rowlog_internal.entry_time IS 'data_op_log.modified_at';
