#ifndef ROWLOG_ROW_COMPARE_H
#define ROWLOG_ROW_COMPARE_H

#include "capture/capture.h"

extern int compare_rows(const Change *change, int width, bool *differs, int *differing);

#endif
