/*
 * target.h
 *		A target table that is open for the present batch.
 */
#ifndef SQLCAPTURE_TARGET_H
#define SQLCAPTURE_TARGET_H

#include "apply/leaf.h"
#include "apply/row_filter.h"
#include "apply/types.h"
#include "common/byte_map.h"
#include "format/rebuild.h"

#define RECENT_UPDATES 64
#define RECENT_LOCATOR_SIZE 48

/* A row that is updated often in one batch has a long chain of versions behind its index entry. */
typedef struct RecentUpdate
{
	Leaf *leaf;
	ItemPointerData place;
	size_t length;
	uint8_t locator[RECENT_LOCATOR_SIZE];
} RecentUpdate;

typedef struct Target
{
	TrackedTable *table;
	MemoryContext context;
	Converter **converters;
	TargetRow row;
	TargetRow old_key;

	int key_count;
	int key_columns[INDEX_MAX_KEYS];
	bool key_can_collide; /* the source may repeat a key in the middle of a statement */

	RowFilter *filter; /* NULL if the target holds every row */

	Leaf *root;
	ModifyTableState *routing; /* NULL unless partitioned */
	struct PartitionTupleRouting *router;
	ByteMap *leaves;

	/* The change that follows a recovery needs no second look-up: the row is still in old_row. */
	Leaf *recovered_in;
	StringInfoData recovered; /* its locator */

	RecentUpdate *recent_updates; /* by a hash of the locator; NULL before the first */

	ByteMap *parked; /* by locator */
} Target;

/* Opens the target if need be, and makes its table the one in hand. */
extern Target *target_of(TrackedTable *table);

extern void target_close(TrackedTable *table);
extern void targets_close(void);
extern int targets_open_count(void);

/* After an error, whose abort closes their relations. */
extern void targets_forget(void);

/* The attribute that takes a source column. */
extern Form_pg_attribute target_column(const Target *target, int column);

/* The leaf that stores, or would store, the row with this key; entered. */
extern Leaf *target_leaf(Target *target, const TargetRow *key);

/* Notes where the leaf has just written a row's new version, and fetches that into old_row. */
extern void target_note_update(Target *target, Leaf *leaf, Bytes locator);
extern Leaf *target_find_updated(Target *target, Bytes locator);

/* Fills target->row.  An error names the row's key and the column. */
extern void target_convert(Target *target, const SourceValue *values);

/* The same, but text that is replaced is not recorded. */
extern void target_convert_to_compare(Target *target, const SourceValue *values);

/* Fills the key columns of target->old_key. */
extern void target_convert_key(Target *target, Bytes packed_key);

/* The way back, for the leaf's old_row. */
extern OldValue *target_recover(Target *target, Leaf *leaf);

/* As in messages: (id, name)=(1, x). */
extern char *target_describe_key(const Target *target, const TargetRow *key);

#endif
