TG_RELID, TG_TABLE_SCHEMA::text, TG_TABLE_NAME::text, TG_OP, txid_current(), statement_timestamp(),
session_user::text, current_user::text, nullif(current_setting('application_name'), ''),
inet_client_addr(), inet_client_port(),
nullif(current_setting('rowlog.author', true), ''),
nullif(current_setting('rowlog.op_type', true), ''),
nullif(current_setting('rowlog.op_note', true), ''),
nullif(current_setting('rowlog.revision_id', true), ''),
nullif(current_setting('rowlog.is_bot', true), '')::boolean,
nullif(current_setting('rowlog.meta', true), '')::jsonb
