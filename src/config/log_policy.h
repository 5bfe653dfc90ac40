#ifndef ROWLOG_LOG_POLICY_H
#define ROWLOG_LOG_POLICY_H

/* The two policies that rowlog_internal.add_log_policies() makes. */
#define GRANTS_POLICY "rowlog_grants"
#define READ_ALL_POLICY "rowlog_read_all_data"

extern bool has_row_security(Oid relid);
extern bool has_log_policies(Oid relid);
extern bool row_security_hides_rows(Oid relid);

#endif
