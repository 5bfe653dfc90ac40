-- The server changes no column's type, and drops no function, while a view, rule, policy, trigger,
-- SQL-body function or publication uses it.  So each of those is given an empty definition, and
-- gets its own back at the end, parsed anew.  Only triggers and publications' tables are dropped.

CREATE TABLE rowlog_upgrade.set_aside (
    reader     regrole,   -- as whom its definition is read
    view       regclass,  -- if it is one
    definition text,      -- the view's query, or else the commands that bring the object back
    emptying   text,      -- likewise
    log        regclass,  -- for rowlog's own views, which get a new definition
    base_name  text
);

-- What uses a regclass column that becomes a table_ref, directly or through other views, or uses
-- a function of the extension.  "relation" is what must be locked to change it.
CREATE FUNCTION rowlog_upgrade.dependents() RETURNS TABLE (catalog regclass, object oid, relation oid)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE changing (relid, attnum) AS (
        SELECT attrelid, attnum FROM pg_attribute
        WHERE attrelid = 'rowlog.journal'::regclass AND atttypid = 'regclass'::regtype
        UNION
        SELECT attrelid, attnum
        FROM rowlog_upgrade.full_logs() log, rowlog_upgrade.family(log) member
        JOIN pg_attribute ON attrelid = member AND attname = 'rel'
        UNION
        SELECT a.attrelid, a.attnum FROM changing c
        JOIN pg_depend d ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, c.relid, c.attnum)
        JOIN pg_rewrite r ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid) AND r.ev_type = '1'
        JOIN pg_attribute a ON a.attrelid = r.ev_class AND a.atttypid IN ('regclass'::regtype, 'regclass[]'::regtype)
    ), member (classid, objid) AS (
        SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
        WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e' AND extname = 'rowlog'
    ), dependent (classid, objid) AS (
        SELECT d.classid, d.objid FROM changing c
        JOIN pg_depend d ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, c.relid, c.attnum)
        WHERE NOT EXISTS (SELECT FROM pg_publication_rel p  -- see rel_stays_regclass()
                          WHERE (p.tableoid, p.oid) = (d.classid, d.objid)
                            AND prqual::text LIKE '%:varattno ' || c.attnum || ' %')
        UNION
        SELECT d.classid, d.objid FROM member m
        JOIN pg_depend d ON (d.refclassid, d.refobjid) = (m.classid, m.objid)
        WHERE m.classid = 'pg_proc'::regclass AND d.classid IN ('pg_rewrite'::regclass, 'pg_proc'::regclass)
    )
    SELECT classid::regclass, objid, relation FROM dependent
    JOIN (SELECT tableoid, oid, ev_class FROM pg_rewrite
          UNION ALL SELECT tableoid, oid, polrelid FROM pg_policy
          UNION ALL SELECT tableoid, oid, tgrelid FROM pg_trigger
          UNION ALL SELECT tableoid, oid, prrelid FROM pg_publication_rel
          UNION ALL SELECT tableoid, oid, NULL FROM pg_proc WHERE prosqlbody IS NOT NULL
         ) AS objects (classid, objid, relation) USING (classid, objid)
    WHERE NOT EXISTS (SELECT FROM member m
                      WHERE (m.classid, m.objid) IN ((dependent.classid, dependent.objid),
                                                     ('pg_class'::regclass, relation))) $$;

-- Reading a constant such as '{1}'::my_domain[] runs the domain's checks, which are a user's code.
-- So an object that uses a domain is read by its owner.  The owner of any other may lack the rights
-- to define it anew.
CREATE FUNCTION rowlog_upgrade.reader_of(catalog regclass, object oid, relation oid) RETURNS regrole
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE used (type) AS (
        SELECT refobjid FROM pg_depend WHERE (classid, objid, refclassid) = (catalog, object, 'pg_type'::regclass)
        UNION
        SELECT part FROM used JOIN pg_type t ON t.oid = type,
            LATERAL (SELECT typelem UNION SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid
                     UNION SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) AS parts (part))
    SELECT CASE WHEN NOT EXISTS (SELECT FROM used JOIN pg_type t ON t.oid = type WHERE typtype = 'd')
                THEN quote_ident(current_user)::regrole::oid
                WHEN relation IS NULL THEN (SELECT proowner FROM pg_proc WHERE oid = object)
                ELSE (SELECT relowner FROM pg_class WHERE oid = relation) END::regrole $$;

CREATE FUNCTION rowlog_upgrade.save_view(rule oid, view regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query text := rtrim(pg_get_viewdef(view), ';');
    names text;
    nulls text;
    casts text;
    width integer;
    has_arrays boolean;
    used_functions name[] := ARRAY(
        SELECT proname FROM pg_depend JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
        WHERE (classid, objid) = ('pg_rewrite'::regclass, rule) AND pronamespace = 'rowlog_internal'::regnamespace);
    base_name text;
BEGIN
    SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum),
           string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum),
           string_agg(quote_ident(attname) || CASE WHEN atttypid IN ('regclass'::regtype, 'regclass[]'::regtype)
                                                   THEN '::' || atttypid::regtype ELSE '' END, ', ' ORDER BY attnum),
           count(*), bool_or(atttypid = 'regclass[]'::regtype)
    INTO names, nulls, casts, width, has_arrays
    FROM pg_attribute WHERE attrelid = view AND attnum > 0;

    -- Stored arrays and the expressions of indexes and statistics have the type in them.
    IF (SELECT relkind = 'm' FROM pg_class WHERE oid = view) AND casts <> names AND (
        has_arrays OR EXISTS (SELECT FROM pg_index WHERE indrelid = view AND (indexprs IS NOT NULL OR indpred IS NOT NULL))
                   OR EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = view AND stxexprs IS NOT NULL)) THEN
        query := format('SELECT %s FROM (%s) AS original (%s)', casts, query, names);
    END IF;

    -- rowlog's own may have been renamed or moved.  One that has gained columns is the user's.
    base_name := CASE WHEN used_functions @> '{entry_weight,entry_raw_data}' AND width = 26 THEN 'data_op_log'
                      WHEN used_functions @> '{entry_weight,entry_details}' AND width = 13 THEN 'transaction_details' END;
    INSERT INTO rowlog_upgrade.set_aside
    VALUES (rowlog_upgrade.reader_of('pg_rewrite', rule, view), view, query, concat('SELECT ', nulls),
            (SELECT refobjid FROM pg_depend
             WHERE (classid, objid, refclassid) = ('pg_rewrite'::regclass, rule, 'pg_class'::regclass)
               AND base_name IS NOT NULL AND rowlog.is_log(refobjid) LIMIT 1),
            base_name);
END $$;

-- The commands that bring back an object other than a view, and those that empty it.
CREATE FUNCTION rowlog_upgrade.commands_for(catalog regclass, object oid)
    RETURNS TABLE (definition text, emptying text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT regexp_replace(pg_get_ruledef(oid), '^CREATE', 'CREATE OR REPLACE'),
           format('CREATE OR REPLACE RULE %I AS ON UPDATE TO %s DO ALSO NOTHING', rulename, ev_class::regclass)
    FROM pg_rewrite WHERE (tableoid, oid) = (catalog, object)
    UNION ALL
    SELECT concat(head, ' USING (' || pg_get_expr(polqual, polrelid) || ')',
                  ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'),
           concat(head, CASE WHEN polqual IS NOT NULL THEN ' USING (false)' END,
                  CASE WHEN polwithcheck IS NOT NULL THEN ' WITH CHECK (false)' END)
    FROM pg_policy, format('ALTER POLICY %I ON %s', polname, polrelid::regclass) head
    WHERE (tableoid, oid) = (catalog, object)
    UNION ALL
    SELECT whole, left(whole, -length(pg_get_function_sqlbody(oid)) - 1) || $empty$AS ''$empty$
    FROM pg_proc, pg_get_functiondef(oid) whole WHERE (tableoid, oid) = (catalog, object)
    UNION ALL
    SELECT concat(format('ALTER PUBLICATION %I ADD TABLE ONLY %s', pubname, prrelid::regclass),
                  (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')' FROM pg_attribute
                   WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
                  ' WHERE (' || pg_get_expr(prqual, prrelid) || ')'),
           format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, prrelid::regclass)
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE (r.tableoid, r.oid) = (catalog, object)
    UNION ALL
    -- A partition's copy of a trigger comes and goes with it, but has its own state and comment.
    SELECT pg_get_triggerdef(t.oid) || (
               SELECT string_agg(format('; ALTER TABLE ONLY %1$s %3$s TRIGGER %2$I; COMMENT ON TRIGGER %2$I ON %1$s IS %4$L',
                                        c.tgrelid::regclass, c.tgname,
                                        CASE c.tgenabled WHEN 'O' THEN 'ENABLE' WHEN 'D' THEN 'DISABLE'
                                                         WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END,
                                        obj_description(c.oid, 'pg_trigger')), '')
               FROM rowlog_upgrade.family(t.tgrelid) member JOIN pg_trigger c ON c.tgrelid = member
               WHERE c.oid = t.oid OR c.tgname = t.tgname AND c.tgparentid <> 0),
           format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
    FROM pg_trigger t WHERE (tableoid, oid) = (catalog, object) AND tgparentid = 0 $$;

CREATE FUNCTION rowlog_upgrade.save_dependents() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT rowlog_upgrade.save_view(object, relation)
    FROM rowlog_upgrade.dependents() JOIN pg_rewrite r ON (r.tableoid, r.oid) = (catalog, object)
    WHERE ev_type = '1';

    INSERT INTO rowlog_upgrade.set_aside (reader, definition, emptying)
    SELECT rowlog_upgrade.reader_of(catalog, object, relation), commands.*
    FROM rowlog_upgrade.dependents(), rowlog_upgrade.commands_for(catalog, object) commands
    WHERE NOT EXISTS (SELECT FROM pg_rewrite r WHERE (r.tableoid, r.oid) = (catalog, object) AND ev_type = '1') $$;

-- Gives one object a definition.  Returns whether that changed the type of a view's column.
CREATE FUNCTION rowlog_upgrade.define(reader regrole, view regclass, definition text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    path text := 'pg_catalog, pg_temp';
    retyped boolean := false;
BEGIN
    LOOP
        BEGIN
            IF view IS NULL THEN
                PERFORM rowlog_upgrade.run_as(reader, format('SET LOCAL search_path = %s; %s', path, definition));
            ELSE
                PERFORM set_config('search_path', path, true);
                retyped := rowlog_upgrade.redefine_view(view, definition, reader);
            END IF;
            RETURN retyped;

        -- IS DISTINCT FROM and NULLIF cannot name the schema of hstore's operator.
        EXCEPTION WHEN undefined_function THEN
            IF path <> 'pg_catalog, pg_temp' THEN
                RAISE;
            END IF;
            SELECT format('pg_catalog, %s, pg_temp', extnamespace::regnamespace) INTO path
            FROM pg_extension WHERE extname = 'hstore';
        END;
    END LOOP;
END $$;

CREATE FUNCTION rowlog_upgrade.empty_dependents() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp
    AS 'SELECT rowlog_upgrade.define(reader, view, emptying) FROM rowlog_upgrade.set_aside';

CREATE FUNCTION rowlog_upgrade.restore_dependents() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM rowlog_upgrade.run(format('CREATE OR REPLACE VIEW %s %s AS %s', s.view,
                                      'WITH (' || array_to_string(reloptions, ', ') || ')', q.query))
    FROM rowlog_upgrade.set_aside s JOIN pg_class c ON c.oid = s.view, rowlog_internal.view_queries(s.log) q
    WHERE s.log IS NOT NULL AND q.base_name = s.base_name;

    -- A view whose column changed its type changes those that read it, so go round until none does.
    WHILE (SELECT bool_or(rowlog_upgrade.define(reader, view, definition)) FROM rowlog_upgrade.set_aside
           WHERE view IS NOT NULL AND log IS NULL) LOOP
    END LOOP;
    PERFORM rowlog_upgrade.define(reader, view, definition) FROM rowlog_upgrade.set_aside WHERE view IS NULL;
END $$;
