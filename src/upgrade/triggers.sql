-- 1.0's enable() passed over inheritance children.
DO $$
DECLARE
    heir record;
    problem text;
BEGIN
    FOR heir IN
        SELECT child, t.tgrelid::regclass AS parent, (rowlog_internal.inspect_trigger(t.oid)).args
        FROM pg_trigger t, rowlog_internal.inheritance_children(t.tgrelid) child
        WHERE t.tgname = 't_rowlog' AND t.tgfoid = 'rowlog.t_rowlog_aiud'::regproc
          AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.tgrelid AND tgname = 't_rowlog_truncate')
        ORDER BY child::oid
    LOOP
        CONTINUE WHEN EXISTS (SELECT FROM pg_trigger
                              WHERE tgrelid = heir.child AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc);

        -- The event triggers, which would check the new triggers, are not there yet.
        BEGIN
            PERFORM rowlog_internal.enable_tree(heir.child, heir.args, heir.parent);
            WITH RECURSIVE family (member) AS (
                SELECT heir.child UNION SELECT rowlog_internal.inheritance_children(member) FROM family)
            SELECT warning INTO problem FROM family, unnest((rowlog_internal.table_status(member)).warnings) warning
            WHERE warning LIKE 'writes fail%';
            IF FOUND THEN
                RAISE '%', problem;
            END IF;
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'inheritance child % stays unlogged: %', heir.child, SQLERRM;
        END;
    END LOOP;
END $$;

-- Nor had its journal all that 1.1's knows of a table.
SELECT rowlog_upgrade.recheck_table(c.oid) FROM pg_class c
WHERE relpersistence <> 't' AND EXISTS (
    SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgparentid = 0
      AND tgfoid IN ('rowlog.t_rowlog_aiud'::regproc, 'rowlog_internal.t_rowlog_removal'::regproc));
