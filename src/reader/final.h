/*
 * final.h
 *		Which entries of a log are final, and the turn that those who move or change them take.
 *
 * An id is final once no open transaction can still commit an entry with it.  The calls below
 * return a bound: every id up to it is final.  Then
 *
 *	- read under a snapshot taken afterwards: PushActiveSnapshot(GetLatestSnapshot());
 *	- keep only the id of a committed row, never the bound, which a crash can take back;
 *	- expect a transaction to have entries on both sides of the bound.
 *
 * They raise an error wherever they cannot tell.  "caller" names the SQL function in it, as
 * "rowlog.seal()".  Check the user's rights first: they read the log's ids as that user.
 */
#ifndef ROWLOG_FINAL_H
#define ROWLOG_FINAL_H

extern int64 final_id_wait(Oid log, const char *caller);
extern int64 final_id_soon(Oid log, const char *caller, int64 after, int64 wanted);
extern void require_sequence_past(Oid log, int64 id, const char *caller);
extern bool has_open_writers(Oid relid);
extern void log_take_turn(Oid log);

#endif
