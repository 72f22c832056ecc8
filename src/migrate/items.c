/*
 * items.c
 *		The list of what a source has besides rows, and of what becomes of each.
 */
#include "postgres.h"

#include "migrate/items.h"

#include "state/store.h"

List *
items_read(int32 pipeline_id)
{
	StoreRows *rows =
		store_run("SELECT id, table_id, kind, source_schema, name, definition, target_name, "
				  "action, is_built, needs, reason FROM sqlcapture.schema_item "
				  "WHERE pipeline_id = $1 ORDER BY id",
				  "i", pipeline_id);
	List *items = NIL;

	while (store_next(rows))
	{
		SchemaItem *item = palloc(sizeof(SchemaItem));

		item->id = store_int(rows);
		item->table_id = store_int(rows);
		item->kind = store_text(rows);
		item->schema = store_text(rows);
		item->name = store_text(rows);
		item->definition = store_text(rows);
		item->target_name = store_text(rows);
		item->action = store_text(rows);
		item->is_built = store_bool(rows);
		item->needs = store_int(rows);
		item->reason = store_text(rows);
		items = lappend(items, item);
	}
	return items;
}

void
items_replace(int32 pipeline_id, List *items)
{
	ListCell *cell;

	store_run("DELETE FROM sqlcapture.schema_item WHERE pipeline_id = $1", "i", pipeline_id);
	foreach(cell, items)
	{
		const SchemaItem *item = lfirst(cell);

		store_run("INSERT INTO sqlcapture.schema_item (pipeline_id, table_id, kind, source_schema, "
				  "name, definition, target_name, action, is_built, needs, reason) "
				  "VALUES ($1, nullif($2, 0), $3, $4, $5, $6, $7, $8, $9, nullif($10, 0), $11)",
				  "iittttttbit", pipeline_id, item->table_id, item->kind, item->schema, item->name,
				  item->definition, item->target_name, item->action, item->is_built, item->needs,
				  item->reason);
	}
}

void
item_save(const SchemaItem *item)
{
	store_run("UPDATE sqlcapture.schema_item SET is_built = $2, reason = $3 WHERE id = $1", "ibt",
			  item->id, item->is_built, item->reason);
}

const char *
reason_from_error(ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	if (category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
		category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR ||
		error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return psprintf("PostgreSQL refuses it: %s", error->message);
}
