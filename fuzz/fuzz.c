/*
 * fuzz.c
 *		libFuzzer's targets; fuzz/run builds and starts them.
 *
 * An input is a list of texts, separated by zero bytes, except for the target in pack.c.
 */
#include "postgres.h"

#include <signal.h>

#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "config/args.h"
#include "format/key.h"
#include "format/pairs.h"
#include "fuzz.h"
#include "views/properties.h"

PG_FUNCTION_INFO_V1(fuzz);

extern int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*one)(const uint8 *, size_t));
extern Datum rowlog_entry_raw_data(PG_FUNCTION_ARGS);
extern Datum rowlog_entry_diff(PG_FUNCTION_ARGS);
extern Datum rowlog_entry_json_diff(PG_FUNCTION_ARGS);

static void (*target)(List *texts);

bool allocates_exactly = true;

void
fail(const char *what)
{
	fprintf(stderr, "finding: %s\n", what);
	abort();
}

/*
 * The linker sends rowlog's palloc() here, so that ASan sees the end of each chunk.  The
 * fuzzed code must not pfree() or repalloc() these.
 */
extern void *exact_alloc(Size size) __asm__("__wrap_palloc");
extern void *exact_alloc0(Size size) __asm__("__wrap_palloc0");

void *
exact_alloc(Size size)
{
	MemoryContextCallback *callback;

	if (!allocates_exactly)
		return MemoryContextAlloc(CurrentMemoryContext, size);
	callback = MemoryContextAlloc(CurrentMemoryContext, sizeof(*callback));
	*callback = (MemoryContextCallback){free, malloc(size)};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	return callback->arg;
}

void *
exact_alloc0(Size size)
{
	return memset(exact_alloc(size), 0, size);
}

static bool
same_texts(List *a, List *b)
{
	return strcmp(join_escaped(a, ","), join_escaped(b, ",")) == 0;
}

/* Leaves the result alone if the statement is refused. */
#define ATTEMPT(statement, code)                                                                   \
	do                                                                                             \
	{                                                                                              \
		MemoryContext caller = CurrentMemoryContext;                                               \
		PG_TRY();                                                                                  \
		{                                                                                          \
			statement;                                                                             \
		}                                                                                          \
		PG_CATCH();                                                                                \
		{                                                                                          \
			MemoryContextSwitchTo(caller);                                                         \
			(code) = geterrcode();                                                                 \
			FlushErrorState();                                                                     \
		}                                                                                          \
		PG_END_TRY();                                                                              \
	} while (0)

/* hstore takes a comma in a key, or at the start of a value, as text; rowlog does not. */
static bool
has_stray_comma(HStore *store, const char *literal)
{
	for (int i = 0; i < (int) HS_COUNT(store); i++)
		if (strchr(span_to_cstring(pairs_key(store, i)), ','))
			return true;
	for (const char *c = literal; (c = strstr(c, "=>")) != NULL; c++)
		if (c[2 + strspn(c + 2, " \t\n\r\f\v")] == ',')
			return true;
	return false;
}

/* A literal means what hstore takes it for, and printed arguments parse to themselves. */
static void
fuzz_args(List *texts)
{
	HStore *volatile store = NULL;
	List *volatile args = NIL;
	volatile int code = 0;
	List *again;

	ATTEMPT(store = pairs_parse(linitial(texts)), code);
	if (store != NULL && has_stray_comma(store, linitial(texts)))
		store = NULL;
	code = 0;
	ATTEMPT(args = args_parse(list_make1(linitial(texts))), code);
	check(code != ERRCODE_INTERNAL_ERROR);
	check(code != ERRCODE_SYNTAX_ERROR || store == NULL);
	if (code != 0)
		return;

	again = args_parse(args_print(args));
	check(list_length(again) == list_length(args));
	for (int i = 0; i < list_length(args); i++)
	{
		Arg *a = list_nth(args, i);
		Arg *b = list_nth(again, i);

		check(a->key == b->key && span_equal(span_of(a->column), span_of(b->column)) &&
			  span_equal(span_of(a->value), span_of(b->value)) && a->rule.type == b->rule.type &&
			  same_texts(a->rule.key_fields, b->rule.key_fields));
	}
	for (int i = 0; store != NULL && i < (int) HS_COUNT(store); i++)
	{
		char *pair =
			psprintf("\"%s\"=>\"%s\"", span_to_cstring(pairs_key(store, i)),
					 join_escaped(list_make1(span_to_cstring(pairs_value(store, i))), "\""));
		char *printed = linitial(args_print(args_parse(list_make1(pair))));
		bool found = false;
		ListCell *cell;

		foreach(cell, args_print(args))
			found |= strcmp(lfirst(cell), printed) == 0;
		check(found);
	}
}

static void
check_key(List *texts)
{
	Span *parts = palloc(list_length(texts) * sizeof(Span));
	List *again;

	for (int i = 0; i < list_length(texts); i++)
		parts[i] = span_copy(span_of(list_nth(texts, i)));
	again = key_split(span_to_cstring(key_join(parts, list_length(texts))), list_length(texts));
	check(list_length(again) == list_length(texts));
	for (int i = 0; i < list_length(texts); i++)
		check(span_equal(parts[i], span_of(list_nth(again, i))));
}

/* A joined key splits into its parts, and any text splits into parts. */
static void
fuzz_key(List *texts)
{
	check_key(texts);
	check_key(key_split(linitial(texts), 2));
}

/* After the layout come each column's two sides.  "-" leaves a side out, and "~" is NULL. */
static NullableDatum
entry_side(List *texts, int first)
{
	static const char names[] = "abcdefgh";
	Pairs pairs[sizeof(names)];
	int count = 0;

	for (int i = 0; names[i] != '\0' && first + 2 * i < list_length(texts); i++)
	{
		char *text = list_nth(texts, first + 2 * i);

		if (strcmp(text, "-") != 0)
			pair_set(&pairs[count++], (Span){&names[i], 1},
					 strcmp(text, "~") == 0 ? NULL_SPAN : span_of(text));
	}
	return (NullableDatum){pairs_to_datum(pairs, count)};
}

static Entry
entry_of(Datum old, Datum new, const char *layout)
{
	Entry entry = {.non_null = VALUE_COLUMNS, .values = palloc0(NUM_LOG_FIELDS * sizeof(Datum))};

	entry.values[LOG_DATA_OLD] = old;
	entry.values[LOG_DATA_NEW] = new;
	entry.values[LOG_LAYOUT] = CStringGetTextDatum(layout);
	return entry;
}

/* Printed tags parse to themselves, and the views fail on no entry. */
static void
fuzz_entry(List *texts)
{
	const PGFunction columns[] = {rowlog_entry_raw_data, rowlog_entry_diff, rowlog_entry_json_diff};
	Datum old = entry_side(texts, 1).value;
	Datum new = entry_side(texts, 2).value;
	Entry entry = entry_of(old, new, linitial(texts));
	Entry back = entry_of(new, old, linitial(texts));
	Span layout = span_copy(span_of(linitial(texts)));
	ListCell *cell;
	Tag tag;

	LOCAL_FCINFO(call, 3);

	while (tag_parse(&layout, &tag))
	{
		StringInfo printed = makeStringInfo();
		Span rest;
		Tag again;

		tag_print(printed, &tag);
		rest = span_copy(span_of(printed->data));
		check(tag_parse(&rest, &again) && rest.len == 0);
		check(memcmp(&tag, &again, offsetof(Tag, with) + 1) == 0 &&
			  tag.rule.type == again.rule.type &&
			  same_texts(tag.rule.key_fields, again.rule.key_fields));
	}
	for (size_t i = 0; i < lengthof(columns); i++)
	{
		Datum result;

		InitFunctionCallInfoData(*call, NULL, 3, InvalidOid, NULL, NULL);
		call->args[0] = entry_column(&entry, LOG_DATA_OLD);
		call->args[1] = entry_column(&entry, LOG_DATA_NEW);
		call->args[2] = entry_column(&entry, LOG_LAYOUT);
		result = columns[i](call);
		if (!call->isnull)
			pg_verifymbstr(json_text(json_of(DatumGetJsonbP(result))).data,
						   json_text(json_of(DatumGetJsonbP(result))).len, false);
	}
	properties_of_entry(&entry);

	/* Taken back, only a masked or erased change still shows. */
	foreach(cell, properties_of_entries(list_make2(&entry, &back)))
		check(json_equal(((Property *) lfirst(cell))->old, ((Property *) lfirst(cell))->new));
}

static int
run_one(const uint8 *data, size_t size)
{
	List *texts = NIL;

	MemoryContextReset(CurrentMemoryContext);
	for (size_t start = 0, length; target != NULL && start <= size; start += length + 1)
	{
		length = strnlen((const char *) data + start, size - start);
		if (!pg_verifymbstr((const char *) data + start, (int) length, true))
			return 0;
		texts = lappend(texts, memcpy(palloc0(length + 1), data + start, length));
	}
	PG_TRY();
	{
		if (target != NULL)
			target(texts);
		else
			fuzz_pack(data, size);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopMemoryContext);
		fail(CopyErrorData()->message);
	}
	PG_END_TRY();
	return 0;
}

/* Does not return: libFuzzer ends the process. */
Datum
fuzz(PG_FUNCTION_ARGS)
{
	char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	char *options[] = {"fuzz",
					   psprintf("-max_total_time=%d", PG_GETARG_INT32(1)),
					   "-max_len=250",
					   "-len_control=0",
					   "-dict=../words",
					   "-timeout=60",
					   NULL};
	char **argv = options;
	int argc = lengthof(options) - 1;

	if (strcmp(name, "args") == 0)
		target = fuzz_args;
	else if (strcmp(name, "key") == 0)
		target = fuzz_key;
	else if (strcmp(name, "entry") == 0)
		target = fuzz_entry;
	else if (strcmp(name, "pack") != 0)
		elog(ERROR, "no target is named \"%s\"", name);

	ExitOnAnyError = false;
	signal(SIGALRM, SIG_DFL); /* libFuzzer replaces no handler */
	MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "fuzz", ALLOCSET_DEFAULT_SIZES));
	PG_RETURN_INT32(LLVMFuzzerRunDriver(&argc, &argv, run_one));
}
