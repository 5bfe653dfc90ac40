#ifndef ROWLOG_TABLE_REF_H
#define ROWLOG_TABLE_REF_H

extern Oid table_ref_type(void);

#endif
