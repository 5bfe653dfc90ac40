CREATE OR REPLACE FUNCTION rowlog.set_context(author anycompatible DEFAULT NULL::text,
    op_type text DEFAULT NULL, op_note text DEFAULT NULL, revision_id text DEFAULT NULL,
    is_bot boolean DEFAULT NULL, meta jsonb DEFAULT NULL) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_set_context';
COMMENT ON FUNCTION rowlog.set_context IS
    'says who makes this transaction''s changes and why; returns the revision id';

-- Until a connection has loaded the module, the server does not know that anyone may set these, and
-- refuses ALTER DATABASE ... SET and ALTER ROLE ... SET to all but superusers.  The grants belong to
-- the cluster, so another database may have made them.
DO $$
DECLARE
    setting text;
BEGIN
    FOREACH setting IN ARRAY '{author,author_from,op_type,op_note,revision_id,is_bot,meta}'::text[] LOOP
        IF NOT has_parameter_privilege('public', 'rowlog.' || setting, 'SET') THEN
            BEGIN
                EXECUTE format('GRANT SET ON PARAMETER rowlog.%I TO PUBLIC', setting);
            EXCEPTION WHEN unique_violation THEN
                NULL; -- another database has made it at the same time
            END;
        END IF;
    END LOOP;
END $$;
