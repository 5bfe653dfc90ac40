-- From 1.0: clear the way for the parts that a new install runs too.

DROP EVENT TRIGGER rowlog_ddl_start;
DROP EVENT TRIGGER rowlog_ddl_end;
DROP EVENT TRIGGER rowlog_drop;

ALTER FUNCTION rowlog.t_rowlog_leaf_truncate SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.t_rowlog_removal SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.t_rowlog_ddl SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_raw_data SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_diff SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_json_diff SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_time SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_weight SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_details SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.default_log SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.make_private SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.complete_log SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.create_view SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.create_views SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.build_log SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.default_schema SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.inspect_trigger SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.inspect_arguments SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.drop_triggers SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.op_log_enable_in SET SCHEMA rowlog_internal;
