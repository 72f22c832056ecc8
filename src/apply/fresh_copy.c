/*
 * fresh_copy.c
 *		A second table that takes a load, so that the target's readers keep its old rows meanwhile.
 *
 * The rows move and not the table, since the user's indexes, views and grants hang on the target.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "apply/fresh_copy.h"
#include "apply/target_check.h"
#include "apply/target_ddl.h"

static char *
column_list(const TrackedTable *table, const char *prefix)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < table->def.column_count; i++)
		appendStringInfo(&list, "%s%s%s", i > 0 ? ", " : "", prefix,
						 quote_identifier(table->target_columns[i]));
	return list.data;
}

static char *
same_key(const TrackedTable *table)
{
	StringInfoData condition;

	initStringInfo(&condition);
	for (int ordinal = 1; ordinal <= table_key_count(&table->def); ordinal++)
	{
		const char *name =
			quote_identifier(table->target_columns[table_key_column(&table->def, ordinal)]);

		appendStringInfo(&condition, "%sold.%s = fresh.%s", ordinal > 1 ? " AND " : "", name, name);
	}
	return condition.data;
}

void
fresh_copy_create(TrackedTable *table)
{
	Oid schema = get_rel_namespace(table->target);
	char *name =
		ChooseRelationName(get_rel_name(table->target), NULL, "sqlcapture_copy", schema, false);

	target_run(table, psprintf("CREATE TABLE %s AS SELECT %s FROM %s WITH NO DATA",
							   quote_qualified_identifier(get_namespace_name(schema), name),
							   column_list(table, ""), relation_label(table->target)));
	table->fresh_copy = get_relname_relid(name, schema);
}

/* Operator *= compares bytes, so it needs no equality of the types, and takes NULL for NULL. */
void
fresh_copy_merge(TrackedTable *table)
{
	const char *target = relation_label(table->target);
	const char *copy = relation_label(table->fresh_copy);

	target_run(table, psprintf("ANALYZE %s", copy));
	target_run(table, psprintf("DELETE FROM %s AS old WHERE NOT EXISTS (SELECT FROM %s AS fresh "
							   "WHERE %s AND ROW(%s)::record *= ROW(%s)::record)",
							   target, copy, same_key(table), column_list(table, "old."),
							   column_list(table, "fresh.")));
	target_run(table,
			   psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT * FROM %s AS fresh "
						"WHERE NOT EXISTS (SELECT FROM %s AS old WHERE %s)",
						target, column_list(table, ""), copy, target, same_key(table)));
	table_drop_fresh_copy(table);
}
