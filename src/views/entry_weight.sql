CREATE FUNCTION rowlog_internal.entry_weight_support(internal) RETURNS internal
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_entry_weight_support';
COMMENT ON FUNCTION rowlog_internal.entry_weight_support IS 'drops entry_weight() where it is not needed';

CREATE OR REPLACE FUNCTION rowlog_internal.entry_weight(id bigint) RETURNS bigint
    LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE COST 300
    SUPPORT rowlog_internal.entry_weight_support AS 'int8up';
COMMENT ON FUNCTION rowlog_internal.entry_weight IS
    'steers the planner to one table''s latest entries; returns its argument';
