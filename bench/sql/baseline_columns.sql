rel, schema_name, table_name, operation, transaction_id, statement_at,
login_role, active_role, application_name, client_addr, client_port,
author, op_type, op_note, revision_id, is_bot, meta
