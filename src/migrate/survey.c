/*
 * survey.c
 *		Deciding what becomes of each of a source's indexes, constraints and other objects.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "apply/names.h"
#include "apply/target_check.h"
#include "apply/target_plan.h"
#include "apply/types.h"
#include "common/byte_map.h"
#include "migrate/expression.h"
#include "migrate/survey.h"
#include "tds/remote.h"
#include "tds/schema_objects.h"

/* An index's row must stay well under a third of a page. */
#define LONGEST_INCLUDED_BYTES 200

#define KEY_OF(id) ((Bytes){(const uint8_t *) &(id), sizeof(id)})

static const char is_disabled[] = "It is disabled on the source.";
static const char lacks_column[] = "The target lacks one of its columns.";
static const char is_hidden[] = "The login may not see its definition. Grant VIEW DEFINITION.";
static const char may_differ[] = "Its expression may mean something else in PostgreSQL.";

typedef struct Survey
{
	const ServerOptions *options;
	NameStyle style;
	List *tables;
	ByteMap *by_object;
	List *earlier; /* SchemaItems */
	List *items;
	List *sequences;	  /* of those */
	ByteMap *index_names; /* with their schemas */
} Survey;

static SchemaItem *
add_item(Survey *survey, const TrackedTable *table, const char *kind, const char *schema,
		 const char *name)
{
	SchemaItem *item = palloc0(sizeof(SchemaItem));

	*item = (SchemaItem){
		.table_id = table != NULL ? table->id : 0, .kind = kind, .schema = schema, .name = name};
	survey->items = lappend(survey->items, item);
	return item;
}

static SchemaItem *
add_object(Survey *survey, const TrackedTable *table, const char *kind, const RemoteObject *object)
{
	SchemaItem *item = add_item(survey, table, kind, object->schema, object->name);

	item->definition = object->definition;
	item->target_name = target_name(object->name, survey->style, false, NIL);
	item->reason = object->is_disabled ? is_disabled : NULL;
	return item;
}

/* NULL if the target lacks one. */
static char *
column_list(const TrackedTable *table, List *columns, List *descending)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, columns)
	{
		int place = column_place(table, lfirst_int(cell));

		if (place < 0)
			return NULL;
		appendStringInfo(&list, "%s%s%s", list.len > 0 ? ", " : "",
						 quote_identifier(table->target_columns[place]),
						 list_member_int(descending, lfirst_int(cell)) ? " DESC" : "");
	}
	return list.data;
}

static bool
any_column(const TrackedTable *table, List *columns,
		   bool (*test)(const TrackedTable *, const SourceColumn *))
{
	ListCell *cell;

	foreach(cell, columns)
	{
		int place = column_place(table, lfirst_int(cell));

		if (place >= 0 && test(table, &table->def.columns[place]))
			return true;
	}
	return false;
}

static bool
is_text(const TrackedTable *table, const SourceColumn *column)
{
	return is_text_type(column->type.id);
}

static bool
is_outside_key(const TrackedTable *table, const SourceColumn *column)
{
	return column->key_ordinal == 0;
}

/* Whether two values that differ on the source can be one value here. */
static bool
may_merge_values(const TrackedTable *table, const SourceColumn *column)
{
	MappedType mapped;
	Fault ignored;

	return column->target_type != NULL || !table->target_is_ours ||
		   table->settings.others_may_have_written ||
		   (table->settings.replaces_bad_text && is_text(table, column)) ||
		   !map_type(&column->type, &mapped, &ignored) || mapped.loss != NULL;
}

static void
note_collation(Survey *survey, const TrackedTable *table, const RemoteObject *object,
			   const char *effect)
{
	SchemaItem *item;

	if (object->is_disabled || !any_column(table, object->columns, is_text))
		return;
	item = add_item(survey, table, ITEM_COLLATION, object->schema, object->name);
	item->definition = column_list(table, object->columns, NIL);
	item->reason = psprintf(
		"SQL Server compares this key without regard to trailing spaces, and in most collations to case. In PostgreSQL %s.",
		effect);
}

static List *
short_columns(const TrackedTable *table, List *columns)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		int place = column_place(table, lfirst_int(cell));
		int length = place >= 0 ? table->def.columns[place].type.length : LENGTH_MAX;

		if (length != LENGTH_MAX && length <= LONGEST_INCLUDED_BYTES)
			kept = lappend_int(kept, lfirst_int(cell));
	}
	return kept;
}

static const char *
plan_index(const TrackedTable *table, const RemoteObject *index, SchemaItem *item)
{
	const char *keys = column_list(table, index->columns, index->descending);
	const char *included = column_list(table, short_columns(table, index->included), NIL);
	const char *filter =
		index->definition != NULL ? translate_condition(table, index->definition) : NULL;

	if (strcmp(index->type, "CLUSTERED") != 0 && strcmp(index->type, "NONCLUSTERED") != 0)
		return psprintf("It is of the type %s.", index->type);
	if (keys == NULL)
		return lacks_column;
	if (index->has_filter && filter == NULL)
		return index->definition != NULL ? may_differ : is_hidden;
	item->action =
		psprintf("(%s)%s%s", keys, included[0] != '\0' ? psprintf(" INCLUDE (%s)", included) : "",
				 filter != NULL ? psprintf(" WHERE %s", filter) : "");
	return NULL;
}

static bool
has_index(const TrackedTable *table, const char *name)
{
	Oid index = get_relname_relid(name, get_rel_namespace(table->target));

	return OidIsValid(index) && IndexGetRelation(index, true) == table->target;
}

static bool
claim_index_name(Survey *survey, const TrackedTable *table, const char *name, bool is_ours)
{
	char *qualified = psprintf("%u.%s", get_rel_namespace(table->target), name);
	Bytes key = {(uint8_t *) qualified, strlen(qualified)};

	if (byte_map_get(survey->index_names, key) != NULL ||
		(!is_ours && OidIsValid(get_relname_relid(name, get_rel_namespace(table->target)))))
		return false;
	byte_map_put(survey->index_names, key, survey);
	return true;
}

/* An index's name is unique within its table on the source, and within its schema here. */
static const char *
name_index(Survey *survey, const TrackedTable *table, SchemaItem *item)
{
	char *longer = psprintf("%s_%s", get_rel_name(table->target), item->target_name);
	List *taken = NIL;
	ListCell *cell;

	foreach(cell, survey->earlier)
	{
		const SchemaItem *earlier = lfirst(cell);

		if (earlier->table_id == table->id && item_is(earlier, ITEM_INDEX) &&
			earlier->reason == NULL && strcmp(earlier->name, item->name) == 0 &&
			same_text(earlier->action, item->action) && has_index(table, earlier->target_name) &&
			claim_index_name(survey, table, earlier->target_name, true))
		{
			item->target_name = earlier->target_name;
			return NULL;
		}
	}
	if (has_index(table, item->target_name))
		return "The target has another index of this name.";
	while (!claim_index_name(survey, table, item->target_name, false))
	{
		taken = lappend(taken, (char *) item->target_name);
		item->target_name = target_name(longer, NAMES_KEEP, false, taken);
	}
	return NULL;
}

static void
survey_uniqueness(Survey *survey, const TrackedTable *table, const RemoteObject *index,
				  const SchemaItem *built)
{
	SchemaItem *item = add_object(survey, table, ITEM_UNIQUE, index);
	const char *name = quote_identifier(built->target_name);

	item->target_name = built->target_name;
	if (get_rel_relkind(table->target) != RELKIND_RELATION)
		item->reason = "The target is partitioned, so the index is built but not made unique.";
	else if (any_column(table, index->columns, may_merge_values))
		item->reason =
			"Values that differ on the source may be equal here, so the index is built but not made unique.";
	else if (!index->has_filter && index->descending == NIL)
		item->action = psprintf("ADD CONSTRAINT %s UNIQUE USING INDEX %s", name, name);
}

static void
survey_index(Survey *survey, const TrackedTable *table, const RemoteObject *index)
{
	SchemaItem *item;

	if (index->is_unique)
		note_collation(survey, table, index, "values that differ only so are different keys");
	if (index->is_unique && !index->has_filter &&
		list_length(index->columns) == table_key_count(&table->def) &&
		column_list(table, index->columns, NIL) != NULL &&
		!any_column(table, index->columns, is_outside_key))
		return;
	item = add_object(survey, table, ITEM_INDEX, index);
	if (item->reason == NULL)
		item->reason = plan_index(table, index, item);
	if (item->reason == NULL)
		item->reason = name_index(survey, table, item);
	if (item->reason == NULL && index->is_unique)
		survey_uniqueness(survey, table, index, item);
}

static const char *
referential_action(const char *source_word)
{
	static const char *const words[][2] = {
		{"CASCADE", "CASCADE"}, {"SET_NULL", "SET NULL"}, {"SET_DEFAULT", "SET DEFAULT"}};

	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (strcmp(source_word, words[i][0]) == 0)
			return words[i][1];
	}
	return "NO ACTION";
}

static void
survey_foreign_key(Survey *survey, const TrackedTable *table, const RemoteObject *key)
{
	const TrackedTable *parent = byte_map_get(survey->by_object, KEY_OF(key->referenced_table));
	const char *own = column_list(table, key->columns, NIL);
	const char *referenced =
		parent != NULL ? column_list(parent, key->referenced_columns, NIL) : NULL;
	SchemaItem *item = add_object(survey, table, ITEM_FOREIGN_KEY, key);

	note_collation(survey, table, key,
				   "this foreign key, and joins on it, do not match values that differ only so");
	if (parent == NULL)
		item->reason = "The table that it refers to is not in the pipeline.";
	else if (own == NULL || referenced == NULL)
		item->reason = lacks_column;
	else if (parent->settings.row_filter != NULL)
		item->reason = "The table that it refers to has a row filter.";
	else
	{
		item->needs = parent->id;
		item->definition =
			psprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s", own,
					 relation_label(parent->target), referenced, referential_action(key->on_delete),
					 referential_action(key->on_update));
		item->action = psprintf("ADD CONSTRAINT %s %s NOT VALID",
								quote_identifier(item->target_name), item->definition);
	}
}

static void
survey_check(Survey *survey, const TrackedTable *table, const RemoteObject *check)
{
	SchemaItem *item = add_object(survey, table, ITEM_CHECK, check);
	const char *condition =
		check->definition != NULL ? translate_condition(table, check->definition) : NULL;

	if (condition != NULL)
		item->action = psprintf("ADD CONSTRAINT %s CHECK (%s) NOT VALID",
								quote_identifier(item->target_name), condition);
	else
		item->reason = check->definition != NULL ? may_differ : is_hidden;
}

static const char *
sequence_default(const Survey *survey, const RemoteObject *rule)
{
	ListCell *cell;
	char *schema;
	char *name;

	if (!default_takes_sequence(rule->definition, &schema, &name))
		return NULL;
	foreach(cell, survey->sequences)
	{
		const SchemaItem *sequence = lfirst(cell);

		if (strcmp(sequence->name, name) == 0 &&
			strcmp(sequence->schema, schema != NULL ? schema : rule->schema) == 0)
			return psprintf("nextval(%s)", quote_literal_cstr(sequence->target_name));
	}
	return NULL;
}

static void
survey_default(Survey *survey, const TrackedTable *table, const RemoteObject *rule)
{
	int place = column_place(table, linitial_int(rule->columns));
	const char *value;
	SchemaItem *item;

	if (place < 0)
		return;
	item = add_object(survey, table, ITEM_DEFAULT, rule);
	item->name = table->def.columns[place].name;
	if (rule->definition == NULL)
	{
		item->reason = is_hidden;
		return;
	}
	value = sequence_default(survey, rule);
	if (value == NULL)
		value = translate_default(&table->def.columns[place], rule->definition,
								  survey->options->time_zone);
	if (value != NULL)
		item->action = psprintf("ALTER %s SET DEFAULT %s",
								quote_identifier(table->target_columns[place]), value);
	else
		item->reason = may_differ;
}

/* SQL_STORED_PROCEDURE becomes "stored procedure". */
static char *
kind_in_words(const char *type)
{
	char *words = asc_tolower(type, strlen(type));

	for (char *at = words; (at = strchr(at, '_')) != NULL;)
		*at = ' ';
	return strncmp(words, "sql ", 4) == 0 ? words + 4 : words;
}

static void
survey_object(Survey *survey, const RemoteObject *object)
{
	const TrackedTable *table = byte_map_get(survey->by_object, KEY_OF(object->table));

	if (table == NULL && object->table != 0)
		return;
	if (object->kind == REMOTE_OTHER)
		add_object(survey, table, kind_in_words(object->type), object)->reason =
			"Only tables are migrated. Write it anew if the application needs it.";
	else if (table == NULL)
		return;
	else if (object->kind == REMOTE_COMPUTED_COLUMN)
		add_object(survey, table, "computed column", object)->reason =
			"Nothing computes it after the cutover.";
	else if (object->kind == REMOTE_INDEX)
		survey_index(survey, table, object);
	else if (object->kind == REMOTE_FOREIGN_KEY)
		survey_foreign_key(survey, table, object);
	else if (object->kind == REMOTE_CHECK)
		survey_check(survey, table, object);
	else
		survey_default(survey, table, object);
}

static void
survey_sequence(Survey *survey, const RemoteCounter *counter)
{
	SchemaItem *item = add_item(survey, NULL, ITEM_SEQUENCE, counter->schema, counter->name);
	ListCell *cell;

	foreach(cell, survey->tables)
	{
		const TrackedTable *table = lfirst(cell);

		if (strcmp(table->def.schema, counter->schema) != 0)
			continue;
		item->table_id = table->id;
		item->target_name =
			quote_qualified_identifier(get_namespace_name(get_rel_namespace(table->target)),
									   target_name(counter->name, survey->style, false, NIL));
		survey->sequences = lappend(survey->sequences, item);
		return;
	}
	item->reason = "The pipeline has no table in its schema.";
}

static void
survey_counter(Survey *survey, const RemoteCounter *counter)
{
	const TrackedTable *table = byte_map_get(survey->by_object, KEY_OF(counter->table));
	int place = table != NULL ? column_place(table, counter->column) : -1;

	if (counter->table == 0)
		survey_sequence(survey, counter);
	else if (place >= 0)
		add_item(survey, table, ITEM_IDENTITY, counter->schema, table->def.columns[place].name)
			->target_name = table->target_columns[place];
}

static void
survey_columns(Survey *survey, const TrackedTable *table)
{
	for (int i = 0; i < table->def.column_count; i++)
	{
		if (table->def.columns[i].type.id == SQL_ROWVERSION)
			add_item(survey, table, "rowversion", table->def.schema, table->def.columns[i].name)
				->reason = "Nothing sets it after the cutover.";
	}
}

List *
survey_source(TdsConnection *connection, const ServerOptions *options, const Pipeline *pipeline)
{
	Survey survey = {.options = options,
					 .earlier = items_read(pipeline->id),
					 .by_object = byte_map_create(CurrentMemoryContext, 64, NULL),
					 .index_names = byte_map_create(CurrentMemoryContext, 64, NULL)};
	RemoteDatabase database;
	ListCell *cell;

	(void) name_style_from_word(pipeline->names, &survey.style);
	foreach(cell, tables_read(pipeline->id))
	{
		TrackedTable *table = lfirst(cell);

		if (table->state != TABLE_CURRENT)
			continue;
		survey.tables = lappend(survey.tables, table);
		byte_map_put(survey.by_object, KEY_OF(table->def.object_id), table);
		survey_columns(&survey, table);
	}
	remote_database(connection, &database);
	if (!database.sees_definitions)
		add_item(&survey, NULL, "database", "", database.name)->reason =
			"The login sees only some of its objects, so this list may lack others. Grant VIEW DEFINITION on the database.";
	foreach(cell, remote_counters(connection))
		survey_counter(&survey, lfirst(cell));
	foreach(cell, remote_objects(connection))
		survey_object(&survey, lfirst(cell));
	return survey.items;
}
