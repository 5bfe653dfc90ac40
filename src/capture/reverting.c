/*
 * reverting.c
 *		Mark the entries that a revert writes with the entries that they undo.
 *
 * A revert's triggers all fire at its end, so a setting could not give each entry its own id.
 * The command that made the change does.  No setting is touched, so the caller's context stays.
 */
#include "postgres.h"

#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "capture/reverting.h"

/* Commands and ids that both advance in even steps, as they do when a bulk change is undone. */
typedef struct CommandRun
{
	CommandId first_command;
	uint32 command_step;
	int64 first_id;
	int32 id_step;
	uint32 length;
} CommandRun;

struct RevertCommands
{
	CommandRun *runs; /* in the order of the commands */
	Size count;
	Size capacity;
};

RevertCommands *running_revert;

RevertCommands *
revert_commands_new(void)
{
	RevertCommands *commands = palloc(sizeof(RevertCommands));

	*commands = (RevertCommands){.runs = palloc(sizeof(CommandRun)), .capacity = 1};
	return commands;
}

static bool
extend_run(CommandRun *run, CommandId command, int64 id)
{
	Assert(command > run->first_command);
	if (run->length == 1)
	{
		run->command_step = command - run->first_command;
		run->id_step = (int32) (id - run->first_id);
	}
	if (command != run->first_command + (uint64) run->command_step * run->length ||
		id != run->first_id + (int64) run->id_step * run->length)
		return false;
	run->length++;
	return true;
}

void
revert_commands_add(RevertCommands *commands, CommandId command, int64 undone_id)
{
	if (commands->count > 0 && extend_run(&commands->runs[commands->count - 1], command, undone_id))
		return;
	if (commands->count == commands->capacity)
	{
		commands->capacity *= 2;
		commands->runs = repalloc_huge(commands->runs, commands->capacity * sizeof(CommandRun));
	}
	commands->runs[commands->count++] = (CommandRun){command, 1, undone_id, 0, 1};
}

static int
compare_with_run(const void *key, const void *element)
{
	const CommandRun *run = element;
	int64 offset = *(const int64 *) key - run->first_command;

	return offset < 0 ? -1 : offset > (int64) run->command_step * (run->length - 1);
}

/* False for a command that a trigger or a foreign key ran. */
bool
revert_commands_find(const RevertCommands *commands, int64 command, int64 *undone_id)
{
	const CommandRun *run =
		bsearch(&command, commands->runs, commands->count, sizeof(CommandRun), compare_with_run);

	if (run == NULL || (command - run->first_command) % run->command_step != 0)
		return false;
	*undone_id = run->first_id + (command - run->first_command) / run->command_step * run->id_step;
	return true;
}

static Datum
object_of_one(char *key, JsonbValue *value)
{
	JsonbParseState *state = NULL;
	JsonbValue name = {.type = jbvString, .val.string = {.len = (int) strlen(key), .val = key}};

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	pushJsonbValue(&state, WJB_KEY, &name);
	pushJsonbValue(&state, WJB_VALUE, value);
	return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

/* The caller's meta in a form that can take another key. */
static Datum
as_object(Datum meta)
{
	JsonbValue value;

	if (JB_ROOT_IS_OBJECT(DatumGetJsonbP(meta)))
		return meta;
	JsonbToJsonbValue(DatumGetJsonbP(meta), &value);
	return object_of_one("meta", &value);
}

/* Call this while a revert is running, once the entry has its context and its command. */
void
mark_reverting_entry(NewEntry *entry)
{
	JsonbValue number = {.type = jbvNumeric};
	int64 undone_id;
	Datum meta;

	Assert(revert_is_running && !entry->isnull[LOG_COMMAND_ID]);
	if (!revert_commands_find(running_revert, DatumGetCommandId(entry->values[LOG_COMMAND_ID]),
							  &undone_id))
		return;
	number.val.numeric = int64_to_numeric(undone_id);
	meta = object_of_one("reverts", &number);
	if (!entry->isnull[LOG_META])
		meta = DirectFunctionCall2(jsonb_concat, as_object(entry->values[LOG_META]), meta);
	entry_set(entry, LOG_META, meta);
	if (entry->isnull[LOG_OP_TYPE])
		entry_set_text(entry, LOG_OP_TYPE, span_of("REVERT"));
}
