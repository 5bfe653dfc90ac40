-- The upgrade's own objects.  last.sql drops them, so no other connection ever sees them.
CREATE SCHEMA rowlog_upgrade;

CREATE FUNCTION rowlog_upgrade.lock(relation oid, mode text) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_upgrade_lock';
CREATE FUNCTION rowlog_upgrade.add_helper_triggers(tbl oid) RETURNS boolean
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_upgrade_add_helper_triggers';
CREATE FUNCTION rowlog_upgrade.recheck_table(tbl oid) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_upgrade_recheck_table';
CREATE FUNCTION rowlog_upgrade.protect_logs_of(tbl oid) RETURNS void
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_upgrade_protect_logs_of';
CREATE FUNCTION rowlog_upgrade.run_as(role regrole, commands text) RETURNS text
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_run_as';
CREATE FUNCTION rowlog_upgrade.redefine_view(view regclass, query text, reader regrole) RETURNS boolean
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_upgrade_redefine_view';

CREATE FUNCTION rowlog_upgrade.run(commands text) RETURNS text
    LANGUAGE sql STRICT SET search_path = pg_catalog, pg_temp
    AS 'SELECT rowlog_upgrade.run_as(quote_ident(current_user)::regrole, commands)';

-- A table, its partitions and its inheritance children.
CREATE FUNCTION rowlog_upgrade.family(root oid) RETURNS SETOF oid
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE family (relid) AS (
        SELECT root UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = relid)
    SELECT relid FROM family $$;

-- The tables that have the columns of a full log.  Copies and detached partitions are among them,
-- so that they still fit their log.
CREATE FUNCTION rowlog_upgrade.full_logs() RETURNS SETOF regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.oid::regclass FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE attname = 'prior_command_id' AND attinhcount = 0 AND relkind IN ('r', 'p')
      AND NOT pg_is_other_temp_schema(relnamespace) AND rowlog.is_log(c.oid)
    ORDER BY c.oid $$;

-- The logs of any kind that have entries of a table with row security.
CREATE FUNCTION rowlog_upgrade.logs_past_row_security() RETURNS SETOF regclass
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT DISTINCT other::regclass FROM rowlog.journal JOIN pg_class c ON c.oid = rel
    WHERE event = 'log' AND relrowsecurity AND rowlog.is_log(other) $$;
