/*
 * row_tree.c
 *		The entries of the rows that refer to a row, for the time when they did.
 *
 * A row of the tree claims each value that it had in a foreign key's referenced columns, for the
 * time when it had the value and belonged to the tree.  A child belongs while it refers to a
 * claimed value, and so makes claims in turn.  The search goes level by level, and drops a claim
 * that an earlier one covers, which ends any cycle.
 *
 * A child can refer to a value a little longer than the parent has it: a cascade runs after the
 * parent's change, and a deferred constraint lets the child come first.  So such a claim reaches
 * to the transaction's start or end, for the children that it has met anyway.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "reader/child_search.h"
#include "reader/row_tree.h"

typedef struct Claim
{
	KeyValue *value;
	Span *texts;
	Period period;
	Period reach;	/* the period, widened where the parent took or lost the value */
	bool by_update; /* the period starts with the UPDATE that gave the parent the value */
	int level;		/* of the children that it finds */
} Claim;

typedef struct TreeTable
{
	Oid relid;
	TableRows *rows; /* NULL if it is not logged */
	List *links;	 /* the foreign keys that are followed from it */
	uint32 warned;	 /* a bit for each Omission */
} TreeTable;

typedef struct Link
{
	ForeignKey *key;
	TreeTable *tables[2]; /* indexed by KeySide */
	ColumnGroup *columns[2];
	ChildSearch *search;
	SpanMap *claims; /* from a value's hash to a List */
	List *waiting;	 /* the claims for the next level */
} Link;

/* The "extra" of a LoggedRow. */
typedef struct Member
{
	TreeTable *table;
	LoggedRow *row;
	bool is_root;
	int64 last_visit;
	bool belongs[FLEXIBLE_ARRAY_MEMBER]; /* for each entry */
} Member;

typedef struct Tree
{
	const TreeRequest *request;
	MemoryContext context;
	MemoryContext per_row;
	List *tables;
	List *links;
	List *members;
	int64 visits;
} Tree;

/* Why an answer may lack entries. */
typedef enum Omission
{
	OMIT_UNLOGGED,
	OMIT_DISABLED,
	OMIT_PARTLY_LOGGED,
	OMIT_GAP,
	OMIT_REWRITE,
	OMIT_ERASED,
	OMIT_KEYLESS_UPDATES,
	OMIT_KEYLESS_PARENT
} Omission;

static void
warn_once(TreeTable *table, Omission omission)
{
	static const char *const texts[][2] = {
		[OMIT_UNLOGGED] = {"is not logged",
						   "Its rows, and the rows that refer to them, are left out."},
		[OMIT_DISABLED] = {"is no longer logged", "Its changes since then are missing."},
		[OMIT_PARTLY_LOGGED] =
			{"has a trigger that logs only some changes",
			 "Rows that came, moved or went without an entry may be missing or misplaced."},
		[OMIT_GAP] = {"has a gap in its log",
					  "Rows that came, moved or went in the gap may be missing or misplaced."},
		[OMIT_REWRITE] = {"had a column of a foreign key rewritten",
						  "Children's entries from before that are left out."},
		[OMIT_ERASED] = {"had values of a foreign key erased",
						 "Entries that only those values tied to the row are left out."},
		[OMIT_KEYLESS_UPDATES] = {"has UPDATE entries without a key",
								  "Those that lack the foreign key too are left out."},
		[OMIT_KEYLESS_PARENT] = {"has rows without a key",
								 "The rows that refer to them are left out."}};

	if (!(table->warned & (1 << omission)))
		ereport(WARNING, errmsg("table %s %s", qualified_name(table->relid), texts[omission][0]),
				errdetail("%s", texts[omission][1]));
	table->warned |= 1 << omission;
}

static TreeTable *
add_table(Tree *tree, Oid relid, Timeline *timeline)
{
	TreeTable *table = palloc(sizeof(TreeTable));

	*table = (TreeTable){relid};
	if (timeline != NULL)
		table->rows = table_rows_open(timeline, tree->request->columns, tree->request->use);
	tree->tables = lappend(tree->tables, table);
	return table;
}

static TreeTable *
tree_table(Tree *tree, Oid relid)
{
	Timeline *timeline = NULL;
	ListCell *cell;

	foreach(cell, tree->tables)
		if (((TreeTable *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	if (table_has_entries(relid))
	{
		timeline = timeline_open_for_entries(relid);
		timeline_read_journal(timeline);
		timeline_close(timeline);
		MemoryContextSwitchTo(tree->context);
	}
	return add_table(tree, relid, timeline);
}

static bool
logs_all_row_events(Oid relid)
{
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
	{
		TriggerRow *trigger = lfirst(cell);

		if (TRIGGER_FOR_INSERT(trigger->type) && TRIGGER_FOR_UPDATE(trigger->type) &&
			TRIGGER_FOR_DELETE(trigger->type) && !trigger->conditional)
			return true;
	}
	return false;
}

static void
add_link(Tree *tree, TreeTable *parent, ForeignKey *key)
{
	TreeTable *child = tree_table(tree, key->child);
	Link *link = palloc(sizeof(Link));

	if (child->rows == NULL || child->rows->sources == NIL)
	{
		warn_once(child, OMIT_UNLOGGED);
		return;
	}
	if (!key->is_equality)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot follow foreign key \"%s\" of %s: it has a PERIOD", key->name,
					   child->rows->table->name));
	if (child->rows->table->coverage->plan == NULL)
		warn_once(child, OMIT_DISABLED);
	else if (!logs_all_row_events(child->relid))
		warn_once(child, OMIT_PARTLY_LOGGED);

	*link = (Link){key, {[PARENT_SIDE] = parent, [CHILD_SIDE] = child}, .claims = spanmap_new(0)};
	for (KeySide side = PARENT_SIDE; side <= CHILD_SIDE; side++)
	{
		require_all_entries(link->tables[side]->rows->table, link->tables[side]->rows->sources);
		link->columns[side] = column_group_new(link->tables[side]->rows->table, key->names[side]);
	}
	link->search = child_search_new(key, child->rows, link->columns[CHILD_SIDE]);
	parent->links = lappend(parent->links, link);
	tree->links = lappend(tree->links, link);
}

/* A partitioned table's name stands for its partitions, where those are logged one by one. */
static bool
name_covers(Oid named, Oid relid)
{
	return named == relid || list_member_oid(ancestors_of(relid), named);
}

static bool
is_followed(const TreeRequest *request, Oid relid)
{
	ListCell *cell;

	foreach(cell, request->named)
		if (name_covers(lfirst_oid(cell), relid))
			return true;
	return !request->only_named;
}

/*
 * Finds the tables and foreign keys within the depth.  That comes before any row, so that what is
 * refused or left out does not depend on the data.
 */
static void
plan_links(Tree *tree)
{
	int done = 0;
	ListCell *cell;

	for (int level = 0; level < tree->request->depth && done < list_length(tree->tables); level++)
		for (int end = list_length(tree->tables); done < end; done++)
		{
			TreeTable *parent = list_nth(tree->tables, done);

			foreach(cell,
					parent->rows && parent->rows->sources ? foreign_keys_to(parent->relid) : NIL)
				if (is_followed(tree->request, ((ForeignKey *) lfirst(cell))->child))
					add_link(tree, parent, lfirst(cell));
		}
}

static void
require_reached(const Tree *tree, Oid named)
{
	TreeTable *root = linitial(tree->tables);
	ListCell *cell;

	foreach(cell, tree->links)
		if (name_covers(named, ((Link *) lfirst(cell))->key->child))
			return;
	foreach(cell, tree->tables)
		if (lfirst(cell) != root && name_covers(named, ((TreeTable *) lfirst(cell))->relid))
			return;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("table %s has no foreign key that leads to %s", qualified_name(named),
				   root->rows->table->name),
			errhint("Name the logged tables between them too. For a partition, name the table "
					"that it is logged under."));
}

static bool
stop_at_first(const Entry *entry, void *arg)
{
	return false;
}

static bool
has_entries_between(const TableRows *rows, TimestampTz from, TimestampTz to)
{
	ListCell *cell;

	foreach(cell, from < to ? rows->sources : NIL)
	{
		EntryFilter filter = ((LogSource *) lfirst(cell))->filter;

		filter.changed_at = BOUNDS_BETWEEN(from, to);
		if (!entries_scan(&filter, stop_at_first, NULL))
			return true;
	}
	return false;
}

/* Has the column been erased from all the table's entries since that time? */
static bool
was_erased_throughout(const ColumnGroup *group, TimestampTz since)
{
	ListCell *cell;
	ListCell *name;

	foreach(cell, group->table->journal)
	{
		JournalRow *row = lfirst(cell);

		if (row->event != JOURNAL_ERASE || row->subject == NULL || row->detail == NULL ||
			row->at < since)
			continue;
		foreach(name, key_from_detail(row->detail))
			for (int i = 0; i < group->count; i++)
				if (group->key_part[i] == NO_COLUMN &&
					column_now(group->table, span_of(lfirst(name)), row->at) == group->columns[i])
					return true;
	}
	return false;
}

/* Refuses or warns if the log does not show all that tied children to parents in that time. */
static void
check_period(Link *link, KeySide side, Period period)
{
	const ColumnGroup *group = link->columns[side];
	const TableRows *children = link->tables[CHILD_SIDE]->rows;
	TimestampTz from = moment_time(period.start);

	if (has_entries_between(children, from, group->monitored_at))
		refuse_unknown_column(group, group->monitored_last, "was not monitored all the time");
	if (has_entries_between(children, from, group->rewritten_at))
		warn_once(link->tables[side], OMIT_REWRITE);
	if (side == CHILD_SIDE && group->table->coverage->plan != NULL &&
		had_gap_between(group->table, from, moment_time(period.end)))
		warn_once(link->tables[side], OMIT_GAP);
	if (was_erased_throughout(group, from))
		warn_once(link->tables[side], OMIT_ERASED);
}

static Member *
member_of(Tree *tree, TreeTable *table, LoggedRow *row)
{
	MemoryContext caller;
	Member *member = row->extra;

	if (member != NULL)
		return member;
	require_distinct_row(table->rows->table, row);
	caller = MemoryContextSwitchTo(tree->context);
	row->extra = member = palloc0(offsetof(Member, belongs) + row->count * sizeof(bool));
	member->table = table;
	member->row = row;
	tree->members = lappend(tree->members, member);
	MemoryContextSwitchTo(caller);
	return member;
}

static bool
same_texts(const Span *a, const Span *b, int count)
{
	for (int i = 0; i < count; i++)
		if (!span_equal(a[i], b[i]))
			return false;
	return true;
}

static void
add_claim(Tree *tree, Link *link, Claim claim)
{
	const int count = link->key->count;
	uint32 hash = key_value(link->key, PARENT_SIDE, claim.texts)->hash;
	List *others = spanmap_get(link->claims, SPAN_OF_VARIABLE(hash));
	MemoryContext caller;
	Claim *kept;
	ListCell *cell;

	foreach(cell, others)
	{
		Claim *other = lfirst(cell);

		if (period_contains(other->period, claim.period) &&
			period_contains(other->reach, claim.reach) &&
			same_texts(other->texts, claim.texts, count))
			return;
	}
	caller = MemoryContextSwitchTo(tree->context);
	kept = memcpy(palloc(sizeof(Claim)), &claim, sizeof(Claim));
	kept->texts = palloc(count * sizeof(Span));
	for (int i = 0; i < count; i++)
		kept->texts[i] = span_copy(claim.texts[i]);
	kept->value = key_value(link->key, PARENT_SIDE, kept->texts);
	*spanmap_slot(link->claims, SPAN_OF_VARIABLE(kept->value->hash)) = lappend(others, kept);
	link->waiting = lappend(link->waiting, kept);
	MemoryContextSwitchTo(caller);
}

/* The claim of a row that had a value for one time, and belonged to the tree for another. */
static void
claim_run(Tree *tree, Link *link, const ValueRun *run, Period belonged, int level)
{
	Claim claim = {.texts = run->texts, .level = level};

	if (!period_overlap(run->period, belonged, &claim.period))
		return;
	claim.reach = claim.period;
	if (run->period.start.entry != NULL && moment_compare(run->period.start, belonged.start) >= 0)
	{
		claim.reach.start.shift = -1;
		claim.by_update = run->period.start.entry->operation == OP_UPDATE;
	}
	if (moment_compare(run->period.end, belonged.end) <= 0)
		claim.reach.end.shift = 1;
	add_claim(tree, link, claim);
}

/* For a row that belonged to the tree in each of these Periods. */
static void
make_claims(Tree *tree, const Member *member, List *periods, int level)
{
	ListCell *cell;
	ListCell *run;
	ListCell *period;

	if (member->row->keyless && member->table->links != NIL)
	{
		warn_once(member->table, OMIT_KEYLESS_PARENT);
		return;
	}
	foreach(cell, member->table->links)
	{
		Link *link = lfirst(cell);
		Period whole = {((Period *) linitial(periods))->start, ((Period *) llast(periods))->end};

		if (period_overlap(whole, member->row->life, &whole))
			check_period(link, PARENT_SIDE, whole);
		foreach(run, value_runs(link->columns[PARENT_SIDE], member->row))
			foreach(period, periods)
			{
				CHECK_FOR_INTERRUPTS();
				claim_run(tree, link, lfirst(run), *(Period *) lfirst(period), level);
			}
	}
}

/*
 * One statement can hand a value from one parent to another.  The cascade then takes the first
 * one's children away from it a little later, but they were never the second one's.
 */
static bool
left_by_earlier_parent(const Link *link, const Claim *claim, const ValueRun *run)
{
	return link->key->acts_on_update && claim->by_update &&
		   moment_compare(run->period.start, claim->period.start) <= 0 &&
		   moments_share_transaction(run->period.end, claim->period.start);
}

/* Marks the entries of the run that the claim covers.  Returns that time, or NULL. */
static Period *
apply_claim(const Link *link, const Claim *claim, Member *member, const ValueRun *run)
{
	Period common;

	if (!period_overlap(run->period, claim->period, &common) ||
		left_by_earlier_parent(link, claim, run))
		return NULL;
	period_overlap(run->period, claim->reach, &common);
	for (int i = run->first; i <= run->last; i++)
		member->belongs[i] |= period_contains(
			claim->reach, (Period){member->row->entries[i], member->row->entries[i]});
	return memcpy(palloc(sizeof(Period)), &common, sizeof(Period));
}

static void
test_candidate(Tree *tree, Link *link, Member *member, int level)
{
	List *periods = NIL;
	ListCell *run;
	ListCell *cell;

	foreach(run, value_runs(link->columns[CHILD_SIDE], member->row))
	{
		KeyValue *value = key_value(link->key, CHILD_SIDE, ((ValueRun *) lfirst(run))->texts);

		foreach(cell, spanmap_get(link->claims, SPAN_OF_VARIABLE(value->hash)))
		{
			Claim *claim = lfirst(cell);
			Period *period;

			CHECK_FOR_INTERRUPTS();
			if (claim->level == level && key_values_match(link->key, claim->value, value) &&
				(period = apply_claim(link, claim, member, lfirst(run))) != NULL)
				periods = lappend(periods, period);
		}
	}
	if (periods != NIL && level < tree->request->depth)
		make_claims(tree, member, periods, level + 1);
}

/* Finds the children for one level's claims. */
static void
follow_link(Tree *tree, Link *link, List *claims, int level)
{
	Period period = ((Claim *) linitial(claims))->reach;
	List *values = NIL;
	List *rows;
	ListCell *cell;

	foreach(cell, claims)
	{
		Claim *claim = lfirst(cell);

		values = lappend(values, claim->value);
		if (moment_compare(claim->reach.start, period.start) < 0)
			period.start = claim->reach.start;
		if (moment_compare(claim->reach.end, period.end) > 0)
			period.end = claim->reach.end;
	}
	check_period(link, CHILD_SIDE, period);
	rows = child_search_run(link->search, values, period);

	tree->visits++;
	foreach(cell, rows)
	{
		Member *member = member_of(tree, link->tables[CHILD_SIDE], lfirst(cell));

		if (member->last_visit == tree->visits)
			continue;
		member->last_visit = tree->visits;
		MemoryContextSwitchTo(tree->per_row);
		test_candidate(tree, link, member, level);
		MemoryContextSwitchTo(tree->context);
		MemoryContextReset(tree->per_row);
	}
	list_free(rows);
	list_free(values);
}

/* False once no claim was waiting. */
static bool
follow_level(Tree *tree, int level)
{
	List *batches = NIL; /* taken first, since a link may gain claims before its turn */
	bool any = false;
	ListCell *link;
	ListCell *batch;

	foreach(link, tree->links)
	{
		batches = lappend(batches, ((Link *) lfirst(link))->waiting);
		((Link *) lfirst(link))->waiting = NIL;
	}
	forboth(link, tree->links, batch, batches)
		if (lfirst(batch) != NIL)
		{
			follow_link(tree, lfirst(link), lfirst(batch), level);
			any = true;
		}
	list_free(batches);
	return any;
}

static void
add_root_row(Tree *tree, TreeTable *table, LoggedRow *row)
{
	Member *member = member_of(tree, table, row);

	if (member->is_root)
		return;
	member->is_root = true;
	MemoryContextSwitchTo(tree->per_row);
	make_claims(tree, member, list_make1(&ALL_TIME), 1);
	MemoryContextSwitchTo(tree->context);
	MemoryContextReset(tree->per_row);
}

/* The root is each row that has entries in the histories, and any that has the key and none. */
static void
add_root(Tree *tree, TreeTable *table, Span key, List *histories)
{
	ListCell *history;
	ListCell *cell;

	foreach(cell, rows_at_key(table->rows, key))
		add_root_row(tree, table, lfirst(cell));
	foreach(history, histories)
		foreach(cell, ((History *) lfirst(history))->entries)
		{
			LoggedRow *row = row_of_entry(
				table->rows, (Moment){lfirst(cell), ((History *) lfirst(history))->log});

			if (row != NULL)
				add_root_row(tree, table, row);
		}
}

static List *
add_branches(List *branches, const Member *member)
{
	Branch *branch = NULL;

	for (int i = 0; !member->is_root && i < member->row->count; i++)
	{
		Moment moment = member->row->entries[i];

		if (!member->belongs[i])
			continue;
		if (branch == NULL || branch->history.log != moment.log)
		{
			branch = palloc(sizeof(Branch));
			*branch = (Branch){member->table->rows->table, {moment.log}};
			branches = lappend(branches, branch);
		}
		branch->history.entries =
			lappend(branch->history.entries, unconstify(Entry *, moment.entry));
	}
	return branches;
}

static void
report_omissions(Link *link)
{
	for (KeySide side = PARENT_SIDE; side <= CHILD_SIDE; side++)
		if (link->columns[side]->met_erased)
			warn_once(link->tables[side], OMIT_ERASED);
	if (child_search_missed_updates(link->search))
		warn_once(link->tables[CHILD_SIDE], OMIT_KEYLESS_UPDATES);
}

/*
 * Takes the row's own row_histories(), and returns a List of Branch, which lasts as long as the
 * current memory context.  It reads under the active snapshot, and needs the search_path to be
 * pinned.
 */
List *
row_tree(Timeline *table, Span key, List *histories, const TreeRequest *request)
{
	Tree tree = {
		request, CurrentMemoryContext,
		AllocSetContextCreate(CurrentMemoryContext, "rowlog child", ALLOCSET_DEFAULT_SIZES)};
	TreeTable *root = add_table(&tree, table->relid, table);
	List *branches = NIL;
	ListCell *cell;

	plan_links(&tree);
	foreach(cell, request->named)
		require_reached(&tree, lfirst_oid(cell));
	if (tree.links == NIL)
		return NIL;

	add_root(&tree, root, key, histories);
	for (int level = 1; follow_level(&tree, level); level++)
		CHECK_FOR_INTERRUPTS();
	foreach(cell, tree.links)
		report_omissions(lfirst(cell));
	for_each_from(cell, tree.tables, 1)
	{
		TableRows *rows = ((TreeTable *) lfirst(cell))->rows;

		if (rows != NULL)
			report_left_out(rows->table, rows->sources);
	}
	foreach(cell, tree.members)
		branches = add_branches(branches, lfirst(cell));
	return branches;
}
