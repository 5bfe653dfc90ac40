CREATE OR REPLACE FUNCTION rowlog.set_context(author anycompatible DEFAULT NULL::text,
    op_type text DEFAULT NULL, op_note text DEFAULT NULL, revision_id text DEFAULT NULL,
    is_bot boolean DEFAULT NULL, meta jsonb DEFAULT NULL) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_set_context';
COMMENT ON FUNCTION rowlog.set_context IS
    'says who makes this transaction''s changes and why; returns the revision id';
