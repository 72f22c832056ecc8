/*
 * catalog_watch.c
 *		What changes of the system tables mean for the tables that we follow.
 *
 * DDL has no statement in the log, only rows of system tables.  We hold no image of those rows, so
 * an update is judged by its key and by the bytes that it touches.
 *
 * Up to a table's layout_lsn, which is ahead of the stream when a log is replayed from its oldest
 * record, DDL is already part of the layout.  There it only tells whether the table began empty.
 */
#include "postgres.h"

#include "apply/batch.h"
#include "capture/catalog_watch.h"
#include "common/report.h"
#include "format/system_tables.h"
#include "format/value.h"

#define COLPARS_KEY_COLUMN 7
#define COLPARS_KEY_SIZE 11

typedef struct CatalogChange
{
	Capture *capture;
	LogOperation operation;
	uint64 id;			/* the first column of the key */
	const uint8_t *row; /* of an insert or a delete */
	RowUpdate update;
} CatalogChange;

typedef struct Watcher
{
	SystemTable table;
	size_t least_row;
	size_t key_size;
	void (*watch)(const CatalogChange *change);
} Watcher;

static bool
is_news(const CatalogChange *change, const FollowedTable *table)
{
	return table != NULL && lsn_after(change->capture->commit, table->table->layout_lsn);
}

static void
doubt_if_news(const CatalogChange *change, FollowedTable *table, FaultCode code, const char *what)
{
	if (is_news(change, table))
		capture_doubt(change->capture, table, code, what);
}

static FollowedTable *
owner_of(const CatalogChange *change, uint64 partition_id)
{
	FollowedPartition *partition = followed_partition(change->capture->followed, partition_id);

	return partition != NULL ? partition->owner : NULL;
}

static void
note_birth(const CatalogChange *change, FollowedTable *table, bool empty)
{
	TransactionEffects *effects = capture_touch(change->capture, table);

	if (effects != NULL && empty)
		effects->births++;
	else if (effects != NULL)
		effects->rows_unlogged = true;
}

static void
watch_objects(const CatalogChange *change)
{
	FollowedTable *table = followed_object(change->capture->followed, (int32) change->id);

	if (change->operation == LOP_INSERT_ROWS)
		note_birth(change, table, true);
	else if (change->operation == LOP_DELETE_ROWS)
		doubt_if_news(change, table, FAULT_SCHEMA_CHANGE, "it was dropped");
}

/* A partition that is switched in replaces one of ours, whose row shows the switch. */
static void
watch_rowsets(const CatalogChange *change)
{
	FollowedTable *table = owner_of(change, change->id);

	if (change->operation == LOP_INSERT_ROWS)
	{
		FollowedTable *object = followed_object(change->capture->followed,
												(int32) get_u32(change->row + ROWSETS_OBJECT));
		bool holds_rows = get_u32(change->row + ROWSETS_INDEX) <= 1;

		if (table != NULL && (table != object || !holds_rows))
			note_birth(change, table, false);
		else if (table == NULL && holds_rows)
			doubt_if_news(change, object, FAULT_PHYSICAL_REMAP,
						  "it was rebuilt, or got a new partition or clustered index");
	}
	else if (change->operation == LOP_DELETE_ROWS ||
			 update_touches(change->update, ROWSETS_OBJECT, ROWSETS_NUMBER_END - 1))
		doubt_if_news(change, table, FAULT_PHYSICAL_REMAP,
					  "it was rebuilt, or one of its partitions was switched or merged");
}

static void
truncate_partition(const CatalogChange *change, FollowedTable *table)
{
	TransactionEffects *effects = capture_touch(change->capture, table);

	if (effects == NULL || effects->doubt != NULL ||
		++effects->partitions_truncated < table->table->def.partition_count)
		return;
	effects->partitions_truncated = 0;
	batch_begin();
	table_in_hand = table->table;
	change->capture->tracker->truncate(change->capture, table);
}

/* A first page that is allocated row by row is noted by another operation, never by an update. */
static void
watch_page_pointers(const CatalogChange *change, FollowedTable *table)
{
	uint8_t before;
	uint8_t after;

	if (update_byte(change->update, ALLOCUNITS_FIRST_IAM_FILE, &before, &after) &&
		(before == 0) != (after == 0))
	{
		if (after == 0)
			truncate_partition(change, table);
		else
			note_birth(change, table, false);
	}
}

static void
watch_units(const CatalogChange *change)
{
	FollowedPartition *partition = followed_unit(change->capture->followed, change->id);
	FollowedTable *table = partition != NULL ? partition->owner : NULL;

	if (change->operation == LOP_INSERT_ROWS)
	{
		uint64 owner = get_u64(change->row + ALLOCUNITS_OWNER);

		if (partition != NULL)
			note_birth(change, table,
					   owner == partition->def->id &&
						   get_page_id(change->row + ALLOCUNITS_FIRST_IAM).file == 0);
		else if (change->row[ALLOCUNITS_KIND] == UNIT_IN_ROW)
			doubt_if_news(change, owner_of(change, owner), FAULT_PHYSICAL_REMAP,
						  "its pages were replaced, as by TRUNCATE of a large table");
	}
	else if (change->operation == LOP_DELETE_ROWS ||
			 update_touches(change->update, ALLOCUNITS_KIND, ALLOCUNITS_OWNER_END - 1))
		doubt_if_news(change, table, FAULT_PHYSICAL_REMAP, "its pages were dropped or handed over");
	else if (table != NULL)
		watch_page_pointers(change, table);
}

/* A rebuild deletes these rows too, but only a change of columns gives the partition a new one. */
static void
watch_stored_columns(const CatalogChange *change)
{
	if (change->operation == LOP_DELETE_ROWS)
		doubt_if_news(change, owner_of(change, change->id), FAULT_PHYSICAL_REMAP,
					  "it was rebuilt, or got a new partition or clustered index");
	else if (change->row != NULL ||
			 update_touches(change->update, RSCOLS_COLUMN, RSCOLS_COLUMN + 7) ||
			 update_touches(change->update, RSCOLS_TYPE, RSCOLS_TYPE) ||
			 update_touches(change->update, RSCOLS_OFFSET, RSCOLS_SIZE - 1))
		doubt_if_news(change, owner_of(change, change->id), FAULT_SCHEMA_CHANGE,
					  "a column was added, dropped or given another type");
}

/* A longer varchar or a higher precision reads as before; the target's type checks what fits. */
static void
watch_columns(const CatalogChange *change)
{
	FollowedTable *table = followed_object(change->capture->followed, (int32) change->id);
	const RowUpdate *update = &change->update;
	bool has_fixed_length = false;

	if (table == NULL || change->row != NULL)
		return;
	for (int i = 0; i < table->table->def.column_count; i++)
	{
		const SourceColumn *column = &table->table->def.columns[i];

		if (column->id == (int32) get_u32(update->key.data + COLPARS_KEY_COLUMN))
			has_fixed_length = stored_length(&column->type) > 0;
	}
	if (update_touches(*update, COLPARS_TYPE, COLPARS_TYPE) ||
		update_touches(*update, COLPARS_SCALE, COLPARS_STATUS - 1) ||
		(has_fixed_length && update_touches(*update, COLPARS_LENGTH, COLPARS_LENGTH + 1)))
		doubt_if_news(change, table, FAULT_SCHEMA_CHANGE,
					  "a column was given another type or collation");
}

static const Watcher watchers[] = {
	{SYS_RSCOLS, RSCOLS_SIZE, 9, watch_stored_columns},
	{SYS_ROWSETS, ROWSETS_SIZE, 9, watch_rowsets},
	{SYS_ALLOCUNITS, ALLOCUNITS_SIZE, 9, watch_units},
	{SYS_SCHOBJS, SCHOBJS_SIZE, 5, watch_objects},
	{SYS_COLPARS, COLPARS_SIZE, COLPARS_KEY_SIZE, watch_columns},
};

static const Watcher *
watcher_for(const LogRecord *record)
{
	uint64 partition;

	if (!record_changes_row(record) || !record_is_on_data_row(record))
		return NULL;
	partition = record_partition(record);
	for (size_t i = 0; i < lengthof(watchers); i++)
	{
		if (partition == system_partition(watchers[i].table))
			return &watchers[i];
	}
	return NULL;
}

bool
catalog_watch_wants(const LogRecord *record)
{
	return watcher_for(record) != NULL;
}

void
catalog_watch_apply(Capture *capture, const LogRecord *record)
{
	const Watcher *watcher = watcher_for(record);
	CatalogChange change = {.capture = capture, .operation = record->operation};
	bool is_update = change.operation != LOP_INSERT_ROWS && change.operation != LOP_DELETE_ROWS;
	Bytes bytes;

	if (is_update)
		change.update = logged_update(record);
	bytes = is_update ? change.update.key : logged_row(record);
	if (bytes.length < (is_update ? watcher->key_size : watcher->least_row))
		raise_problem(FAULT_LOG_DAMAGED, "a change of system table %d does not name its row",
					  watcher->table);

	change.row = is_update ? NULL : bytes.data;
	bytes.data += is_update ? SYSTEM_KEY_ID : SYSTEM_ROW_ID;
	change.id = watcher->table <= SYS_ALLOCUNITS ? get_u64(bytes.data) : get_u32(bytes.data);
	watcher->watch(&change);
}
