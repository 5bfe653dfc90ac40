CREATE FUNCTION rowlog.revert(entry bigint DEFAULT NULL, transaction_id bigint DEFAULT NULL,
    revision_id text DEFAULT NULL, log regclass DEFAULT rowlog_internal.default_log(),
    on_conflict text DEFAULT 'error', dry_run boolean DEFAULT false, stamp timestamptz DEFAULT NULL,
    entries bigint[] DEFAULT NULL, columns text[] DEFAULT NULL, ignore text[] DEFAULT NULL,
    fill jsonb DEFAULT NULL)
    RETURNS TABLE (id bigint, rel regclass, pk text, outcome text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_revert';
COMMENT ON FUNCTION rowlog.revert IS
    'undoes an entry, a transaction, a revision or any set of entries, all or nothing';
