#ifndef ROWLOG_ACTIVE_ROLE_H
#define ROWLOG_ACTIVE_ROLE_H

#include "capture/capture.h"

extern void active_role_init(void);
extern Oid active_role_of(const Change *change);

#endif
