CREATE OR REPLACE FUNCTION rowlog_internal.t_rowlog_replica() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_replica_write';
COMMENT ON FUNCTION rowlog_internal.t_rowlog_replica IS 'records a gap when rows change in replica mode';
