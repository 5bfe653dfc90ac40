CREATE OR REPLACE FUNCTION rowlog_internal.entry_details(log regclass, entry record, transaction_id bigint,
    stamp timestamptz, schema_name text, table_name text, rel anyelement)
    RETURNS TABLE (property_name text, property_action text, old_value jsonb, new_value jsonb)
    LANGUAGE c STABLE PARALLEL RESTRICTED COST 100 ROWS 2
    AS 'MODULE_PATHNAME', 'rowlog_entry_details';
COMMENT ON FUNCTION rowlog_internal.entry_details IS 'one entry''s rows of transaction_details';
