#ifndef ROWLOG_LASTVAL_H
#define ROWLOG_LASTVAL_H

typedef struct SavedLastval
{
	bool defined;
	bool has_currvals; /* the connection has used some sequence */
	int64 value;
} SavedLastval;

extern SavedLastval lastval_save(void);
extern void lastval_restore(SavedLastval saved);

#endif
