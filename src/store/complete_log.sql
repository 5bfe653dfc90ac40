-- The server changes the type of no column that a partition key or a generated column uses, and
-- filters a publication only by built-in types.
CREATE FUNCTION rowlog_internal.rel_stays_regclass(log regclass) RETURNS boolean STABLE
    RETURN EXISTS (
        SELECT FROM pg_attribute a
        WHERE a.attrelid IN (SELECT log UNION SELECT relid FROM pg_partition_tree(log))
          AND a.attname = 'rel' AND a.atttypid = 'regclass'::regtype
          AND (EXISTS (SELECT FROM pg_depend d
                       WHERE (d.classid, d.objid, d.objsubid, d.deptype)
                           = ('pg_class'::regclass, a.attrelid, a.attnum, 'i'))
               OR EXISTS (SELECT FROM pg_depend d
                          WHERE (d.classid, d.refclassid, d.refobjid, d.refobjsubid, d.deptype)
                              = ('pg_attrdef'::regclass, 'pg_class'::regclass, a.attrelid, a.attnum, 'n'))
               OR EXISTS (SELECT FROM pg_publication_rel p
                          WHERE prrelid = a.attrelid AND prqual::text LIKE '%:varattno ' || a.attnum || ' %')));
COMMENT ON FUNCTION rowlog_internal.rel_stays_regclass IS 'whether a log''s rel cannot become a table_ref';

-- A superuser's script must not run a user's code with its own rights.  A new type for a column
-- checks the constraints on it again, and even a plan can call the functions of an index.
CREATE FUNCTION rowlog_internal.role_to_alter(log regclass, column_name name) RETURNS regrole
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    owner oid := (SELECT relowner FROM pg_class WHERE oid = log);
    family oid[] := ARRAY(WITH RECURSIVE family (relid) AS (
                              SELECT log::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = relid)
                          TABLE family);
BEGIN
    IF (SELECT bool_and(pg_has_role(owner, relowner, 'USAGE') AND has_schema_privilege(owner, relnamespace, 'USAGE'))
        FROM pg_class WHERE oid = ANY (family)) AND has_table_privilege(owner, log, 'SELECT') THEN
        RETURN owner;
    END IF;

    -- Built-in functions can do harm only in a constraint, since the rest must be immutable.
    IF EXISTS (SELECT FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
               WHERE conrelid = ANY (family) AND contype = 'c' AND attname = column_name)
       OR EXISTS (SELECT FROM pg_depend part JOIN pg_depend code USING (classid, objid)
                  WHERE part.refclassid = 'pg_class'::regclass AND part.refobjid = ANY (family)
                    AND part.classid IN ('pg_class'::regclass, 'pg_constraint'::regclass, 'pg_statistic_ext'::regclass)
                    AND code.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_type'::regclass)
                    AND code.objsubid = 0
                    AND NOT EXISTS (SELECT FROM pg_depend e
                                    WHERE (e.classid, e.objid, e.deptype) = (code.refclassid, code.refobjid, 'e'))) THEN
        RAISE 'log % has constraints or indexes that would run its owner''s code as a superuser', log
            USING ERRCODE = 'insufficient_privilege',
                  HINT = format('Let %s own the log''s partitions, use their schemas and read the log.', owner::regrole);
    END IF;
    RETURN quote_ident(current_user)::regrole;
END $$;
COMMENT ON FUNCTION rowlog_internal.role_to_alter IS 'as whom a superuser''s script may change the type of a log''s column';

CREATE FUNCTION rowlog_internal.complete_columns(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    had_names boolean := EXISTS (SELECT FROM pg_attribute WHERE attrelid = log AND attname = 'table_name');
    rel_type regtype := (SELECT atttypid FROM pg_attribute WHERE attrelid = log AND attname = 'rel');
    commands text;
    narrow regclass;
BEGIN
    SELECT string_agg(CASE WHEN attnum IS NULL THEN format('ADD %I %s', name, declaration)
                           ELSE format('ALTER %1$I TYPE %2$s USING %1$I::%3$s', name, declaration, type) END,
                      ', ' ORDER BY position)
    INTO commands
    FROM rowlog_internal.full_log_columns()
    LEFT JOIN pg_attribute ON attrelid = log AND attname = name
    WHERE atttypid IS DISTINCT FROM type AND name NOT IN ('stamp', 'rel', 'data_old', 'data_new');
    IF commands IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s %s', log, commands);
    END IF;

    -- In a central log rel is text, and names no table of this database.
    IF rowlog_internal.rel_stays_regclass(log) THEN
        RAISE WARNING 'column rel of log % keeps the type regclass', log
            USING DETAIL = 'A partition key, a generated column or a publication''s row filter uses it. A dump that leaves out a logged table will not restore this log.',
                  HINT = 'Use table_name there instead. Then drop the log''s views, and call rowlog.create_log().';
    ELSIF rel_type = 'regclass'::regtype THEN
        PERFORM rowlog_internal.retype_rel(log, 'rowlog.table_ref');
    END IF;

    -- Older entries get today's names, which a rewrite does without firing triggers.
    -- Those that get none are a dropped table's.
    IF NOT had_names AND rel_type IN ('regclass'::regtype, 'rowlog.table_ref'::regtype) THEN
        EXECUTE format('ALTER TABLE %s
            ALTER schema_name TYPE text USING %2$s[1],
            ALTER table_name TYPE text COLLATE "C" USING %2$s[2]', log,
            $n$(pg_identify_object_as_address('pg_class'::regclass, rel, 0)).object_names$n$);
    END IF;

    -- A serial's sequence does not widen with its column.
    FOR narrow IN
        SELECT seqrelid FROM pg_attribute a
        JOIN pg_attrdef f ON (f.adrelid, f.adnum) = (a.attrelid, a.attnum)
        JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = ('pg_attrdef'::regclass, f.oid, 'pg_class'::regclass)
        JOIN pg_sequence ON seqrelid = d.refobjid
        WHERE a.attrelid = log AND a.attname = 'id' AND seqtypid <> 'bigint'::regtype
    LOOP
        EXECUTE format('ALTER SEQUENCE %s AS bigint', narrow);
    END LOOP;
END $$;
COMMENT ON FUNCTION rowlog_internal.complete_columns IS 'gives a log the columns and types of the full log';

CREATE FUNCTION rowlog_internal.complete_indexes(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
BEGIN
    -- An index that begins with the wanted columns will do, unless it leaves out wanted entries.
    -- Ids only grow and never repeat, so their pages need neither room nor a search for duplicates.
    FOR wanted IN
        SELECT * FROM (VALUES
            ('btree', '{id}'::name[], 'fillfactor = 98', NULL),
            ('btree', '{table_name,id}', 'deduplicate_items = off, fillfactor = 98', NULL),
            ('btree', '{pk,rel,table_name}', NULL, NULL),
            ('btree', '{old_pk}', NULL, '(old_pk IS NOT NULL)'),
            ('brin', '{changed_at,stamp,transaction_id}', NULL, NULL)
        ) AS indexes (method, columns, options, predicate)
        WHERE NOT EXISTS (
            SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
            WHERE i.indrelid = log AND i.indisvalid AND m.amname = method
              AND (i.indpred IS NULL OR pg_get_expr(i.indpred, log) = predicate)
              AND columns = (ARRAY(SELECT attname FROM generate_series(0, i.indnkeyatts - 1) k
                                   LEFT JOIN pg_attribute ON attrelid = log AND attnum = i.indkey[k]
                                                         AND attcollation = i.indcollation[k]
                                   ORDER BY k))[1:cardinality(columns)])
    LOOP
        EXECUTE format('CREATE INDEX ON %s USING %s (%s) %s %s', log, wanted.method,
                       array_to_string(wanted.columns, ', '), 'WITH (' || wanted.options || ')',
                       'WHERE ' || wanted.predicate);
    END LOOP;
END $$;
COMMENT ON FUNCTION rowlog_internal.complete_indexes IS 'gives a log the indexes of the full log';

CREATE OR REPLACE FUNCTION rowlog_internal.complete_log(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM rowlog_internal.complete_columns(log);
    PERFORM rowlog_internal.complete_indexes(log);
    EXECUTE format('
        CREATE OR REPLACE TRIGGER t_rowlog_delete AFTER DELETE ON %1$s
            FOR EACH ROW EXECUTE FUNCTION rowlog_internal.t_rowlog_removal();
        CREATE OR REPLACE TRIGGER t_rowlog_truncate BEFORE TRUNCATE ON %1$s
            FOR EACH STATEMENT EXECUTE FUNCTION rowlog_internal.t_rowlog_removal();
        ALTER TABLE %1$s ENABLE ALWAYS TRIGGER t_rowlog_delete,
                         ENABLE ALWAYS TRIGGER t_rowlog_truncate', log);
END $$;
COMMENT ON FUNCTION rowlog_internal.complete_log IS
    'adds the columns, indexes and triggers of the full log';
