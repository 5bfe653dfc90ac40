/*
 * active_role.c
 *		The role that a change is put down to: the one that ran the statement.
 *
 * Up to PostgreSQL 17 an AFTER trigger runs as that role.  From 18 it runs as the role that queued
 * it, and a foreign key's cascade queues it as the table's owner.  A statement's triggers fire in
 * its ExecutorFinish(), cascades included, so a hook there notes who ran it.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "capture/active_role.h"

static Oid finishing_role; /* of the innermost ExecutorFinish(), if there is one */

static ExecutorFinish_hook_type next_executor_finish;

static void
executor_finish(QueryDesc *query)
{
	Oid outer = finishing_role;

	finishing_role = GetUserId();
	PG_TRY();
	{
		(next_executor_finish ? next_executor_finish : standard_ExecutorFinish)(query);
	}
	PG_FINALLY();
	{
		finishing_role = outer;
	}
	PG_END_TRY();
}

void
active_role_init(void)
{
	if (!AFTER_TRIGGERS_KEEP_ROLE)
		return;
	next_executor_finish = ExecutorFinish_hook;
	ExecutorFinish_hook = executor_finish;
}

/* Every SQL and PL function that is running has put a line in the context of errors. */
static bool
inside_function(void)
{
	for (ErrorContextCallback *context = error_context_stack; context; context = context->previous)
		if (context->callback != ParamsErrorCallback)
			return true;
	return false;
}

Oid
active_role_of(const Change *change)
{
	/* A cascade only updates and deletes, and a deferred trigger outlasts its statement. */
	if (!AFTER_TRIGGERS_KEEP_ROLE || change->deferrable ||
		(change->operation != OP_UPDATE && change->operation != OP_DELETE))
		return GetUserId();
	if (OidIsValid(finishing_role))
		return finishing_role;

	/* The statement that loads the module began to finish without the hook. */
	return inside_function() ? GetUserId() : GetOuterUserId();
}
