#ifndef ROWLOG_FUZZ_H
#define ROWLOG_FUZZ_H

#define check(condition) ((condition) ? (void) 0 : fail(#condition))

/* Turn this off around code that calls pfree() or repalloc(). */
extern bool allocates_exactly;

extern void fail(const char *what);
extern void fuzz_pack(const uint8 *data, size_t size);

#endif
