-- Describes each object of the extension, which a dump leaves out.
SET search_path = pg_catalog;
SELECT concat_ws(E'\n', pg_describe_object(classid, objid, 0),
    (SELECT description FROM pg_description WHERE (classoid, objoid, objsubid) = (classid, objid, 0)),
    (SELECT string_agg(item::text, ' ' ORDER BY item::text) FROM pg_init_privs, unnest(initprivs) item
     WHERE (classoid, objoid) = (classid, objid)),
    (SELECT pg_get_functiondef(oid) || ARRAY(SELECT unnest(proacl)::text ORDER BY 1)::text
     FROM pg_proc WHERE (tableoid, oid) = (classid, objid) AND prokind <> 'a'),
    (SELECT concat_ws(' ', evtevent, evtfoid::regproc, evtenabled, evttags)
     FROM pg_event_trigger WHERE (tableoid, oid) = (classid, objid)),
    (SELECT concat_ws(E'\n', relkind, relpersistence, relreplident, relrowsecurity, reloptions, relacl, pg_get_viewdef(c.oid),
         (SELECT string_agg(concat_ws(' ', attname, format_type(atttypid, atttypmod), attnotnull), ', ' ORDER BY attnum)
          FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
         (SELECT string_agg(d, E'\n' ORDER BY d) FROM (
              SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid
              UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid) AS parts (d)),
         'dumped ' || extcondition[array_position(extconfig, c.oid)])
     FROM pg_class c WHERE (c.tableoid, c.oid) = (classid, objid)))
FROM pg_depend JOIN pg_extension e ON (e.tableoid, e.oid) = (refclassid, refobjid)
WHERE extname = 'rowlog' AND deptype = 'e' AND pg_describe_object(classid, objid, 0) !~ '^type (.*\[\]|rowlog\.(journal|status))$'
ORDER BY 1;
