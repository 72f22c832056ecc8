/*
 * row_images.c
 *		Follows rows with nobody to ask, by keeping the stored image of every one.
 *
 * An image is found as the log names it: by clustering key, or in a heap by row id.  With it goes
 * the locator of its target row.  A forwarded row has two images, and its stub has the locator; the
 * target changes only when the stub and the row that it points to agree on something new, so the
 * steps of a move may come in any order.
 *
 * A tree of fragments is only certain to be whole at the commit.  A row whose off-row values may
 * have changed is therefore noted, and written once more then.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "apply/apply.h"
#include "apply/batch.h"
#include "apply/target_ddl.h"
#include "apply/versions.h"
#include "capture/file_ddl.h"
#include "capture/file_new_tables.h"
#include "capture/fragments.h"
#include "capture/row_images.h"
#include "common/report.h"
#include "state/side_table.h"
#include "state/store.h"

#define STUB_STATUS (ROW_STUB << 1)

enum
{
	FIELD_IDENTITY,
	FIELD_IMAGE,
	FIELD_LOCATOR
};

/* The rows of one table to write again at the commit. */
typedef struct Revisits
{
	TupleDesc descriptor;
	Tuplestorestate *identities;
	StringInfoData last;
} Revisits;

static void
begin_identity(StringInfo identity, const FollowedPartition *partition)
{
	uint8_t ordinal[2];

	put_u16(ordinal, (uint16_t) (partition - partition->owner->partitions));
	initStringInfo(identity);
	append_bytes(identity, (Bytes){ordinal, sizeof(ordinal)});
}

static Bytes
heap_identity(const FollowedPartition *partition, RowId id)
{
	StringInfoData identity;
	uint8_t place[ROW_ID_SIZE];

	begin_identity(&identity, partition);
	put_row_id(place, id);
	append_bytes(&identity, (Bytes){place, sizeof(place)});
	return bytes_of(&identity);
}

/* The key comes from a data row if there is one, else from an update's key element. */
static Bytes
identity_of(const FollowedPartition *partition, RowId id, const Row *row, Bytes logged_key)
{
	const KeyLayout *layout = &partition->clustering;
	SourceValue key[KEY_MAX_COLUMNS];
	StringInfoData identity;

	if (!partition->def->clustered)
		return heap_identity(partition, id);
	if (row != NULL ? !key_of_row(layout, row, key) : !key_of_index_row(layout, logged_key, key))
		raise_problem(FAULT_ROW_MALFORMED, "a row's clustering key is ill-formed");
	begin_identity(&identity, partition);
	for (int i = 0; i < layout->count; i++)
		pack_value(&identity, &key[i]);
	return bytes_of(&identity);
}

static bool
find_image(const FollowedPartition *partition, Bytes identity, SideRow *kept)
{
	return side_find(SIDE_ROW_IMAGE, partition->owner->table->id, FIELD_IDENTITY, identity, kept);
}

static void
store_image(const FollowedPartition *partition, SideRow *kept)
{
	side_store(SIDE_ROW_IMAGE, partition->owner->table->id, kept);
}

void
row_images_load(FollowedPartition *partition, DataFile *file, RowId id, const Row *row, bool keep)
{
	TrackedTable *table = partition->owner->table;
	bool forwarded = row->kind == ROW_FORWARDED;
	SideRow home = {0};
	uint8_t stub[1 + ROW_ID_SIZE] = {STUB_STATUS};
	SourceValue *values;

	if (row->kind == ROW_STUB)
		return;
	if (keep)
		home.fields[FIELD_IDENTITY] =
			identity_of(partition, forwarded ? row->partner : id, row, NO_BYTES);
	values = read_columns(partition, row);
	fragments_load(table, file, home.fields[FIELD_IDENTITY], values);
	home.fields[FIELD_LOCATOR] = apply_load(table, values);
	if (!keep)
		return;

	home.fields[FIELD_IMAGE] = (Bytes){row->data, row->length};
	if (forwarded)
	{
		SideRow away = {{heap_identity(partition, id), home.fields[FIELD_IMAGE]}, {{0, 0}, 0}};

		store_image(partition, &away);
		put_row_id(stub + 1, id);
		home.fields[FIELD_IMAGE] = (Bytes){stub, sizeof(stub)};
	}
	store_image(partition, &home);
}

static void
revisit(FollowedTable *table, Bytes identity)
{
	Revisits *revisits = table->tracker_state;
	Datum value = bytes_to_datum(identity);
	bool isnull = false;

	if (revisits == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

		revisits = table->tracker_state = palloc(sizeof(Revisits));
		revisits->descriptor = CreateTemplateTupleDesc(1);
		TupleDescInitBuiltinEntry(revisits->descriptor, 1, "identity", TEXTOID, -1, 0);
		revisits->identities = tuplestore_begin_heap(false, false, work_mem);
		initStringInfo(&revisits->last);
		MemoryContextSwitchTo(previous);
	}
	if (bytes_equal(identity, bytes_of(&revisits->last)))
		return;
	resetStringInfo(&revisits->last);
	append_bytes(&revisits->last, identity);
	tuplestore_putvalues(revisits->identities, revisits->descriptor, &value, &isnull);
}

/* A partial table's rows from before the log are unknown, and stay so. */
static void
report_unknown_row(const FollowedPartition *partition, const char *what)
{
	if (partition->owner->table->state != TABLE_PARTIAL)
		raise_problem(FAULT_ROW_UNKNOWN, "the log %s", what);
}

/* The row that a home image stands for.  False if that is a ghost, or has not arrived. */
static bool
current_row(const FollowedPartition *partition, const SideRow *home, Row *row)
{
	SideRow away;

	if (row_is_ghost(home->fields[FIELD_IMAGE].data))
		return false;
	*row = parse_row(home->fields[FIELD_IMAGE]);
	if (row->kind != ROW_STUB)
		return true;
	if (!find_image(partition, heap_identity(partition, row->partner), &away))
		return false;
	*row = parse_row(away.fields[FIELD_IMAGE]);
	return row->kind == ROW_FORWARDED &&
		   bytes_equal(heap_identity(partition, row->partner), home->fields[FIELD_IDENTITY]);
}

/*
 * Before layout_lsn a row may lack columns that came later.  It reads as it would today, unless
 * the new column may be an old one retyped, or can have no value for such a row.
 */
static bool
row_fits_layout(const Capture *capture, const FollowedPartition *partition, const Row *row)
{
	const TrackedTable *table = partition->owner->table;
	bool has_dropped_column = false;

	if (row->column_count < 0 || lsn_after(capture->commit, table->layout_lsn))
		return true;
	for (int i = 0; i < partition->def->column_count; i++)
		has_dropped_column |= partition->def->columns[i].dropped;
	for (int i = 0; i < table->def.column_count; i++)
	{
		const StoredColumn *stored = partition->stored[i];

		if (stored->null_bit > row->column_count &&
			(has_dropped_column ||
			 (!table->def.columns[i].nullable && stored->absent.form == VALUE_NULL)))
			return false;
	}
	return true;
}

static bool
has_pointer(const Row *row)
{
	for (int k = 1; row != NULL && k <= row->variable_count; k++)
	{
		if (row_variable(row, k).form == VALUE_POINTER)
			return true;
	}
	return false;
}

static bool
same_pointers(const Row *a, const Row *b)
{
	for (int k = 1; k <= Max(a->variable_count, b->variable_count); k++)
	{
		SourceValue first = row_variable(a, k);
		SourceValue second = row_variable(b, k);

		if (first.form != second.form ||
			(first.form == VALUE_POINTER && !bytes_equal(first.bytes, second.bytes)))
			return false;
	}
	return true;
}

/* The row is only an image until it is updated, or the stream reaches the table's layout. */
static void
put_off(FollowedPartition *partition, SideRow *home)
{
	TrackedTable *table = partition->owner->table;

	if (home->fields[FIELD_LOCATOR].data != NULL)
		apply_delete(table, home->fields[FIELD_LOCATOR]);
	home->fields[FIELD_LOCATOR] = NO_BYTES;
	if (lsn_is_set(table->streaming_lsn))
		return;
	table->streaming_lsn = table->layout_lsn;
	table_save(table);
}

/* Brings the target row of a home image up to date; before is its old row, if that is known. */
static void
write_target(Capture *capture, FollowedPartition *partition, SideRow *home, const Row *before,
			 const Row *row)
{
	TrackedTable *table = partition->owner->table;
	Bytes identity = home->fields[FIELD_IDENTITY];
	Bytes *locator = &home->fields[FIELD_LOCATOR];
	SourceValue *values;
	Fault fault;

	if (partition->owner->effects.is_altered)
	{
		revisit(partition->owner, identity);
		return;
	}
	if (!row_fits_layout(capture, partition, row))
	{
		put_off(partition, home);
		return;
	}
	values = read_columns(partition, row);
	capture->position->changes_applied++;
	if (locator->data == NULL || apply_is_outside(table, *locator))
	{
		if (!fragments_resolve(table, identity, values, false, &fault))
			revisit(partition->owner, identity);
		*locator = apply_insert(table, values);
		return;
	}

	for (int i = 0; i < table->def.column_count; i++)
	{
		if (values[i].form == VALUE_POINTER)
			values[i].form = VALUE_UNCHANGED;
	}
	if (before != NULL ? !same_pointers(before, row) : has_pointer(row))
		revisit(partition->owner, identity);
	*locator = apply_update(table, *locator, values);
}

static void
remove_target(Capture *capture, FollowedPartition *partition, SideRow *home)
{
	const PartitionDef *def = partition->def;

	if (home->fields[FIELD_LOCATOR].data == NULL)
		return;
	apply_delete(partition->owner->table, home->fields[FIELD_LOCATOR]);
	capture->position->changes_applied++;
	home->fields[FIELD_LOCATOR] = NO_BYTES;
	if (def->units[UNIT_LOB] != 0 || def->units[UNIT_OVERFLOW] != 0)
		revisit(partition->owner, home->fields[FIELD_IDENTITY]);
}

/* Stores a new image, and passes the change on to the target row that it belongs to, if any. */
static void
accept_image(Capture *capture, FollowedPartition *partition, SideRow *kept, const Row *before)
{
	Bytes image = kept->fields[FIELD_IMAGE];
	SideRow stub;
	Row row;

	if (row_kind(image.data) != ROW_FORWARDED)
	{
		if (row_is_ghost(image.data))
			remove_target(capture, partition, kept);
		else if (current_row(partition, kept, &row))
			write_target(capture, partition, kept, before, &row);
		else
			revisit(partition->owner, kept->fields[FIELD_IDENTITY]);
		store_image(partition, kept);
		return;
	}

	store_image(partition, kept);
	row = parse_row(image);
	if (find_image(partition, heap_identity(partition, row.partner), &stub) &&
		row_kind(stub.fields[FIELD_IMAGE].data) == ROW_STUB &&
		bytes_equal(heap_identity(partition, parse_row(stub.fields[FIELD_IMAGE]).partner),
					kept->fields[FIELD_IDENTITY]))
	{
		write_target(capture, partition, &stub, before, &row);
		store_image(partition, &stub);
	}
}

static bool
find_logged_row(const FollowedPartition *partition, const LogRecord *record, Bytes image,
				SideRow *kept)
{
	Row row = {0};

	if (partition->def->clustered)
		row = parse_row(image);
	return find_image(partition, identity_of(partition, record_row_id(record), &row, NO_BYTES),
					  kept);
}

static void
insert_row(Capture *capture, FollowedPartition *partition, const LogRecord *record)
{
	Bytes image = logged_row(record);
	SideRow kept;

	if (row_is_ghost(image.data))
		return;
	if (find_logged_row(partition, record, image, &kept) &&
		!row_is_ghost(kept.fields[FIELD_IMAGE].data))
		raise_problem(FAULT_ROW_UNKNOWN, "the log inserts a row where there is one already");
	kept.fields[FIELD_IMAGE] = image;
	accept_image(capture, partition, &kept, NULL);
}

static void
delete_row(Capture *capture, FollowedPartition *partition, const LogRecord *record)
{
	Bytes image = logged_row(record);
	SideRow kept;

	if (row_is_ghost(image.data))
		return;
	if (!find_logged_row(partition, record, image, &kept))
	{
		report_unknown_row(partition, "deletes a row that we do not have");
		return;
	}
	if (!same_row_image(kept.fields[FIELD_IMAGE], image))
		raise_problem(FAULT_ROW_UNKNOWN, "the log deletes a row that differs from ours");
	remove_target(capture, partition, &kept);
	side_delete(SIDE_ROW_IMAGE, &kept);
}

static void
update_row(Capture *capture, FollowedPartition *partition, const LogRecord *record)
{
	RowUpdate update = logged_update(record);
	RowId id = record_row_id(record);
	uint8_t changed[ROW_MAX_SIZE];
	Bytes image = {changed, 0};
	SideRow kept;
	Row before;
	bool had_values;

	if (!find_image(partition, identity_of(partition, id, NULL, update.key), &kept))
	{
		report_unknown_row(partition, "updates a row that we do not have");
		return;
	}
	if (!update_apply(update, kept.fields[FIELD_IMAGE], NULL, changed, NULL, &image.length))
		raise_problem(FAULT_ROW_UNKNOWN, "the log updates a row that differs from ours");
	had_values = row_parse(kept.fields[FIELD_IMAGE], &before) && before.kind <= ROW_FORWARDED;

	kept.fields[FIELD_IMAGE] = image;
	if (partition->def->clustered && !row_is_ghost(changed))
	{
		/* A key can change its bytes and stay equal under its collation. */
		Row after = parse_row(image);
		Bytes identity = identity_of(partition, id, &after, NO_BYTES);

		if (has_pointer(&after) && !bytes_equal(identity, kept.fields[FIELD_IDENTITY]))
			revisit(partition->owner, identity);
		kept.fields[FIELD_IDENTITY] = identity;
	}
	accept_image(capture, partition, &kept, had_values ? &before : NULL);
}

static void
change_row(Capture *capture, FollowedPartition *partition, const LogRecord *record)
{
	/* Under it, an aborted change stays in the page and is the base of the next splice. */
	if (record->flags & RECORD_ACCELERATED_RECOVERY)
		raise_problem(FAULT_TABLE_UNSUPPORTED,
					  "the database uses accelerated recovery, whose log cannot be followed "
					  "without a connection to the server");
	if (record->operation == LOP_INSERT_ROWS)
		insert_row(capture, partition, record);
	else if (record->operation == LOP_DELETE_ROWS)
		delete_row(capture, partition, record);
	else
		update_row(capture, partition, record);
}

static void
change_lob(Capture *capture, FollowedPartition *partition, const LogRecord *record)
{
	Bytes owner = fragments_change(partition->owner->table, record);

	if (owner.length > 0)
		revisit(partition->owner, owner);
}

static void
truncate_rows(Capture *capture, FollowedTable *table)
{
	apply_truncate(table->table);
	side_tables_clear(table->table->id);
}

static void
rewrite_row(Capture *capture, FollowedTable *table, Bytes identity)
{
	FollowedPartition *partition = &table->partitions[get_u16(identity.data)];
	SourceValue *values = NULL;
	SideRow home;
	Fault fault = {FAULT_ROW_UNKNOWN, "a forwarded row is not where its stub points"};
	bool exists = find_image(partition, identity, &home) &&
				  !row_is_ghost(home.fields[FIELD_IMAGE].data) &&
				  row_kind(home.fields[FIELD_IMAGE].data) != ROW_FORWARDED;
	Bytes *locator = &home.fields[FIELD_LOCATOR];
	Row row;

	if (exists && current_row(partition, &home, &row))
	{
		if (!row_fits_layout(capture, partition, &row))
			return;
		values = read_columns(partition, &row);
	}
	if ((exists && values == NULL) ||
		!fragments_resolve(table->table, identity, values, true, &fault))
	{
		if (table->table->state != TABLE_PARTIAL)
			raise_fault(&fault);
		if (locator->data != NULL)
			apply_delete(table->table, *locator);
		side_delete(SIDE_ROW_IMAGE, &home);
	}
	else if (exists)
	{
		*locator = locator->data != NULL ? apply_update(table->table, *locator, values)
										 : apply_insert(table->table, values);
		store_image(partition, &home);
		capture->position->changes_applied += table->effects.row_records == 0;
	}
}

static void
rewrite_noted_rows(Capture *capture, FollowedTable *table)
{
	Revisits *revisits = table->tracker_state;
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext per_row;
	TupleTableSlot *slot;

	if (revisits == NULL)
		return;
	table->tracker_state = NULL;
	per_row = AllocSetContextCreate(outer, "sqlcapture revisit", ALLOCSET_DEFAULT_SIZES);
	slot = MakeSingleTupleTableSlot(revisits->descriptor, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(revisits->identities, true, false, slot))
	{
		bool isnull;

		MemoryContextSwitchTo(per_row);
		rewrite_row(capture, table, bytes_from_datum(slot_getattr(slot, 1, &isnull)));
		MemoryContextSwitchTo(outer);
		MemoryContextReset(per_row);
	}
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(revisits->identities);
}

static void
note_rows_without_target(FollowedTable *table)
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext per_row =
		AllocSetContextCreate(outer, "sqlcapture image", ALLOCSET_DEFAULT_SIZES);
	SideRow kept;

	side_search(SIDE_ROW_IMAGE, table->table->id, FIELD_IDENTITY, NO_BYTES);
	MemoryContextSwitchTo(per_row);
	while (side_next(SIDE_ROW_IMAGE, FIELD_IDENTITY, SIDE_FIELDS, &kept))
	{
		CHECK_FOR_INTERRUPTS();
		if (kept.fields[FIELD_LOCATOR].data == NULL)
			revisit(table, kept.fields[FIELD_IDENTITY]);
		MemoryContextReset(per_row);
	}
	MemoryContextSwitchTo(outer);
}

static void
begin_refill(FollowedTable *table)
{
	apply_truncate(table->table);
	versions_record_truncate(table->table);
	target_add_key(table->table);
	store_run("UPDATE sqlcapture.row_image SET locator = NULL WHERE table_id = $1", "i",
			  table->table->id);
	note_rows_without_target(table);
}

/* A transaction with DDL writes its rows last, when it is known what they mean. */
static void
finish(Capture *capture, FollowedTable *table)
{
	if (table->effects.is_dropped)
		table_note_dropped(table->table);
	else if (table->effects.is_altered && file_ddl_follow(capture, table))
		begin_refill(table);
	versions_amend(true);
	rewrite_noted_rows(capture, table);
	versions_amend(false);
}

void
row_images_reach_layouts(Capture *capture)
{
	ListCell *cell;

	foreach(cell, capture->followed->tables)
	{
		FollowedTable *followed = lfirst(cell);
		TrackedTable *table = followed->table;
		MemoryContext previous;

		if (!lsn_is_set(table->streaming_lsn) ||
			!lsn_after(capture->position->read, table->streaming_lsn))
			continue;
		batch_begin();
		previous = MemoryContextSwitchTo(TopTransactionContext);
		table_in_hand = table;
		capture->commit = capture->position->read;
		versions_begin_inexact(capture->commit);
		note_rows_without_target(followed);
		rewrite_noted_rows(capture, followed);
		apply_settle();
		table->streaming_lsn = NO_LSN;
		table_save(table);
		MemoryContextSwitchTo(previous);
		batch_commit(capture->position, false);
	}
}

const RowTracker row_image_tracker = {
	.change_row = change_row,
	.change_lob = change_lob,
	.truncate = truncate_rows,
	.finish = finish,
	.meet_ddl = file_ddl_meet,
	.meet_new_tables = file_meet_new_tables,
	.change_catalog = file_ddl_change_catalog,
};
