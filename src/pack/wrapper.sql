CREATE FUNCTION rowlog_internal.pack_wrapper() RETURNS fdw_handler
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_pack_wrapper';
COMMENT ON FUNCTION rowlog_internal.pack_wrapper IS 'the handler of the foreign data wrapper rowlog';

CREATE FOREIGN DATA WRAPPER rowlog HANDLER rowlog_internal.pack_wrapper;
COMMENT ON FOREIGN DATA WRAPPER rowlog IS 'shows a log''s packs as its rows';

-- A table of this server shows the packs of the log that it inherits from, which takes owning it.
CREATE SERVER rowlog_packs FOREIGN DATA WRAPPER rowlog;
COMMENT ON SERVER rowlog_packs IS 'the packs of this database''s logs';
GRANT USAGE ON FOREIGN SERVER rowlog_packs TO PUBLIC;

CREATE FUNCTION rowlog_internal.t_rowlog_pack_removal() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_pack_removal';
COMMENT ON FUNCTION rowlog_internal.t_rowlog_pack_removal IS 'records that a log lost packs';
