/*
 * table_bindings.c
 *		Seal an entry's rel, though it is an OID that a restore changes.
 *
 * The entry's hash covers its table's names.  A link of the chain binds those names to the lasting
 * id that the journal has for the table.  The journal's rel fares as the entry's does, through a
 * drop, a dump or an upgrade, so the two must always agree.
 */
#include "postgres.h"

#include "utils/syscache.h"

#include "evidence/table_bindings.h"
#include "journal/journal.h"

/* Stand-ins for a table_id, which is positive. */
#define NO_TABLE 0		   /* rel named none when it was sealed */
#define UNKNOWN_TABLE (-1) /* it named one that the journal did not know */

typedef struct Binding
{
	int64 table_id;
	bool has_rel;
	Oid rel; /* the last that was found to fit, which spares nearly every look-up */
} Binding;

/* What the journal says of a table_id. */
typedef struct JournalTable
{
	int64 table_id;
	bool is_known;
	Oid rel;
} JournalTable;

struct TableBindings
{
	MemoryContext context;
	SpanMap *by_names;
	SpanMap *journal_tables; /* by table_id */
	StringInfoData key;
};

TableBindings *
bindings_new(void)
{
	TableBindings *bindings = palloc(sizeof(TableBindings));

	*bindings = (TableBindings){CurrentMemoryContext, spanmap_new(0), spanmap_new(0)};
	initStringInfo(&bindings->key);
	return bindings;
}

/* It lasts until the next call. */
static Span
names_key(TableBindings *bindings, Span schema_name, Span table_name)
{
	int lengths[] = {schema_name.data ? schema_name.len : -1,
					 table_name.data ? table_name.len : -1};

	resetStringInfo(&bindings->key);
	appendBinaryStringInfoNT(&bindings->key, (const char *) lengths, sizeof(lengths));
	if (schema_name.data != NULL)
		appendBinaryStringInfoNT(&bindings->key, schema_name.data, schema_name.len);
	if (table_name.data != NULL)
		appendBinaryStringInfoNT(&bindings->key, table_name.data, table_name.len);
	return (Span){bindings->key.data, bindings->key.len};
}

static Binding *
binding_of(TableBindings *bindings, const WholeEntry *entry)
{
	return spanmap_get(bindings->by_names,
					   names_key(bindings, whole_entry_text(entry, LOG_SCHEMA_NAME),
								 whole_entry_text(entry, LOG_TABLE_NAME)));
}

static Oid
rel_of(const WholeEntry *entry)
{
	return entry->isnull[LOG_REL] ? InvalidOid : DatumGetObjectId(entry->values[LOG_REL]);
}

static bool
names_a_table(Oid rel)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(rel));
}

/* Takes in a LINK_TABLE. */
void
bindings_follow(TableBindings *bindings, const Record *link)
{
	Span key = names_key(bindings, record_span(link, LINK_SCHEMA_NAME),
						 record_span(link, LINK_TABLE_NAME));
	Binding *binding = spanmap_get(bindings->by_names, key);

	if (binding == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(bindings->context);

		binding = palloc(sizeof(Binding));
		*spanmap_slot(bindings->by_names, span_copy(key)) = binding;
		MemoryContextSwitchTo(caller);
	}
	*binding = (Binding){record_number(link, LINK_TABLE_ID)};
}

static int64
table_id_now(Oid rel)
{
	JournalRow *row = OidIsValid(rel) ? journal_last_row(rel) : NULL;

	if (row != NULL)
		return row->table_id;
	return names_a_table(rel) ? UNKNOWN_TABLE : NO_TABLE;
}

/*
 * The link that must come before the entry's block, or NULL if the chain says as much already.
 * If it "replaces" a binding, the entries so far need a block of their own.
 */
Record *
binding_needed(TableBindings *bindings, const WholeEntry *entry, bool *replaces)
{
	Binding *binding = binding_of(bindings, entry);
	Record *link = NULL;
	int64 table_id;

	if (likely(binding != NULL && binding->has_rel && binding->rel == rel_of(entry)))
		return NULL;
	table_id = table_id_now(rel_of(entry));
	if (binding == NULL || binding->table_id != table_id)
	{
		*replaces = binding != NULL;
		link = link_new(LINK_TABLE);
		record_set_number(link, LINK_TABLE_ID, table_id);
		record_set_span(link, LINK_SCHEMA_NAME, whole_entry_text(entry, LOG_SCHEMA_NAME));
		record_set_span(link, LINK_TABLE_NAME, whole_entry_text(entry, LOG_TABLE_NAME));
		bindings_follow(bindings, link);
	}
	*binding_of(bindings, entry) = (Binding){table_id, true, rel_of(entry)};
	return link;
}

static JournalTable *
journal_table(TableBindings *bindings, int64 table_id)
{
	JournalTable *table = spanmap_get(bindings->journal_tables, SPAN_OF_VARIABLE(table_id));
	List *rows;

	if (table != NULL)
		return table;
	rows = journal_read_table(table_id);
	table = MemoryContextAlloc(bindings->context, sizeof(JournalTable));
	*table = (JournalTable){table_id, rows != NIL, rows ? ((JournalRow *) llast(rows))->rel : 0};
	*spanmap_slot(bindings->journal_tables, SPAN_OF_VARIABLE(table->table_id)) = table;
	return table;
}

/* All the OIDs that name no table count as one, since a dump makes them so. */
bool
rel_is_table(TableBindings *bindings, Oid rel, int64 table_id)
{
	JournalTable *table;

	if (table_id == NO_TABLE || table_id == UNKNOWN_TABLE)
		return table_id == UNKNOWN_TABLE || !names_a_table(rel);
	table = journal_table(bindings, table_id);
	return table->is_known &&
		   (rel == table->rel || (!names_a_table(rel) && !names_a_table(table->rel)));
}

bool
entry_fits_binding(TableBindings *bindings, const WholeEntry *entry)
{
	Binding *binding = binding_of(bindings, entry);

	if (binding == NULL || entry->isnull[LOG_REL])
		return false;
	if (likely(binding->has_rel && binding->rel == rel_of(entry)))
		return true;
	if (!rel_is_table(bindings, rel_of(entry), binding->table_id))
		return false;
	*binding = (Binding){binding->table_id, true, rel_of(entry)};
	return true;
}
