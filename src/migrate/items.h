/*
 * items.h
 *		The list of what a source has besides rows, and of what becomes of each.
 */
#ifndef SQLCAPTURE_ITEMS_H
#define SQLCAPTURE_ITEMS_H

#include "state/tables.h"

/* These are also the kinds that the view not_migrated shows. */
#define ITEM_INDEX "index"
#define ITEM_UNIQUE "unique"
#define ITEM_FOREIGN_KEY "foreign key"
#define ITEM_CHECK "check"
#define ITEM_DEFAULT "default"
#define ITEM_IDENTITY "identity"
#define ITEM_SEQUENCE "sequence"
#define ITEM_COLLATION "collation"

typedef struct SchemaItem
{
	int32 id;
	int32 table_id; /* of a sequence, a table whose schema and owner it shares; else its own or 0 */
	const char *kind;
	const char *schema;
	const char *name;
	const char *definition;
	const char *target_name;

	/*
	 * What follows CREATE INDEX ... ON the table, or ALTER TABLE the table.  Of a unique index, the
	 * constraint that is added once it is unique, if any.
	 */
	const char *action;
	bool is_built;
	int32 needs;		/* the table that a foreign key refers to */
	const char *reason; /* why it is not migrated; or NULL */
} SchemaItem;

static inline bool
item_is(const SchemaItem *item, const char *kind)
{
	return strcmp(item->kind, kind) == 0;
}

/* In an order that they can be made in. */
extern List *items_read(int32 pipeline_id);
extern void items_replace(int32 pipeline_id, List *items);

/* Stores is_built and the reason. */
extern void item_save(const SchemaItem *item);

/* PostgreSQL's refusal of an item, as its reason.  Raises an error that is not the item's fault. */
extern const char *reason_from_error(ErrorData *error);

#endif
