-- The upgrade finds this table, and gives it the same form.
CREATE TABLE IF NOT EXISTS rowlog.journal (
    rel            rowlog.table_ref NOT NULL,
    at             timestamptz NOT NULL,
    event          text NOT NULL,
    subject        text,
    detail         text,
    other          rowlog.table_ref,
    login_role     text NOT NULL,
    transaction_id bigint NOT NULL,
    stamp          timestamptz NOT NULL,
    table_id       bigint NOT NULL,
    seq            bigint NOT NULL,
    schema_name    text,
    table_name     text
);
COMMENT ON TABLE rowlog.journal IS 'gaps, column changes, erasures and drops of logged tables';
CREATE INDEX journal_rel_idx ON rowlog.journal (rel, seq);
CREATE INDEX journal_other_idx ON rowlog.journal (other);
CREATE INDEX journal_table_idx ON rowlog.journal (table_id, seq);
CREATE INDEX journal_event_idx ON rowlog.journal (event COLLATE "C", table_name COLLATE "C");
ALTER TABLE rowlog.journal REPLICA IDENTITY FULL;
SELECT pg_extension_config_dump('rowlog.journal', '');

CREATE FUNCTION rowlog_internal.keep_journal_local() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_keep_journal_local';
COMMENT ON FUNCTION rowlog_internal.keep_journal_local IS 'discards the journal rows that a subscription sends';
CREATE TRIGGER keep_local BEFORE INSERT OR DELETE ON rowlog.journal
    FOR EACH ROW EXECUTE FUNCTION rowlog_internal.keep_journal_local();
ALTER TABLE rowlog.journal ENABLE REPLICA TRIGGER keep_local;

CREATE VIEW rowlog.gaps WITH (security_invoker) AS
SELECT latest.schema_name, latest.table_name,
       CASE WHEN j.event IN ('uncovered', 'drop table') THEN j.at ELSE least(j.stamp, j.at) END AS started_at,
       CASE WHEN j.event <> 'uncovered' THEN j.at
            ELSE (SELECT e.at FROM rowlog.journal e
                  WHERE e.table_id = j.table_id AND e.seq > j.seq AND e.event IN ('covered', 'resumed', 'drop table')
                  ORDER BY e.seq LIMIT 1) END AS ended_at,
       CASE j.event WHEN 'drop table' THEN 'the table was dropped'
                    WHEN 'rewrite column' THEN format('column %I was rewritten by DDL', j.subject)
                    ELSE j.detail END AS reason,
       j.login_role
FROM rowlog.journal j,
     LATERAL (SELECT l.schema_name, l.table_name FROM rowlog.journal l
              WHERE l.table_id = j.table_id ORDER BY l.seq DESC LIMIT 1) latest
WHERE j.event IN ('uncovered', 'gap', 'skip', 'rewrite column', 'drop table')
  -- Commands that do not wait for each other can record one gap twice.
  AND NOT (j.event = 'uncovered' AND j.detail IS NOT DISTINCT FROM (
      SELECT e.detail FROM rowlog.journal e
      WHERE e.table_id = j.table_id AND e.seq < j.seq AND e.event IN ('covered', 'uncovered', 'resumed')
      ORDER BY e.seq DESC LIMIT 1));
COMMENT ON VIEW rowlog.gaps IS 'when each table''s rows could change without entries, and why';
