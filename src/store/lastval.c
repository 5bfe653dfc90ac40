/*
 * lastval.c
 *		Put the writer's lastval() back after code on a log has called nextval().
 *
 * Clients such as PHP's PDO learn a new row's id from lastval().  The server keeps its state
 * private: the only way to read it is lastval() itself, which locks the sequence that was used
 * last, and the only way to set it is to use a sequence.  So this is for logs with volatile code of
 * their own; for all others sequence.c leaves that state alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/sequence.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "config/extension.h"
#include "store/lastval.h"
#include "util/owner.h"

/* The server makes this hash table, which pg_backend_memory_contexts lists, on first use. */
static bool
connection_has_used_sequences(void)
{
	for (MemoryContext child = TopMemoryContext->firstchild; child; child = child->nextchild)
		if (child->ident != NULL && strcmp(child->ident, "Sequence values") == 0)
			return true;
	return false;
}

/*
 * The one error that is caught here, "not yet defined", is raised before lastval() takes any
 * resource, so it needs no subtransaction.  Only a superuser is sure to be allowed to read it.
 */
static SavedLastval
read_lastval(void)
{
	MemoryContext caller = CurrentMemoryContext;
	OwnerScope scope = owner_switch_user(BOOTSTRAP_SUPERUSERID, 0);
	volatile SavedLastval saved = {0};

	PG_TRY();
	{
		saved.value = DatumGetInt64(DirectFunctionCall1(lastval, (Datum) 0));
		saved.defined = true;
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (geterrcode() != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	owner_end(scope);
	return saved;
}

SavedLastval
lastval_save(void)
{
	SavedLastval saved = read_lastval();

	saved.has_currvals = saved.defined || connection_has_used_sequences();
	return saved;
}

/*
 * lastval() reads this connection's copy of the last sequence used, which setval() sets.  So a
 * helper sequence can stand in for the writer's.  It does so even if the number is unchanged, which
 * may now be that of a sequence that the writer may not read.
 *
 * The only way to make lastval() undefined again also forgets every currval().  Where there may be
 * one, as after setval(), that matters more, and lastval() becomes 0.
 */
void
lastval_restore(SavedLastval saved)
{
	bool read_only = XactReadOnly;
	Oid helper;
	OwnerScope scope;

	if (!saved.defined && !read_lastval().defined)
		return;
	if (!saved.has_currvals)
	{
		ResetSequenceCaches();
		return;
	}
	helper = get_relname_relid("lastval_seq", extension_schema());
	scope = owner_switch_user(BOOTSTRAP_SUPERUSERID, 0);
	XactReadOnly = false; /* a read-only transaction may write to a temporary table and log */
	nextval_internal(helper, false);
	DirectFunctionCall2(setval_oid, ObjectIdGetDatum(helper), Int64GetDatum(saved.value));
	XactReadOnly = read_only;
	owner_end(scope);
}
