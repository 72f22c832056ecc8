/*
 * side_table.c
 *		What a pipeline remembers about single rows, committed with the rows themselves.
 *
 * Look-ups see our own latest writes without a new command id.  One process at a time changes or
 * deletes the rows of a table id (loaders only add), so there is nobody to wait for.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/packed.h"
#include "state/side_table.h"
#include "state/store.h"
#include "common/compat.h"

#define INDEXED_FIELDS 2

typedef struct OpenSide
{
	Relation relation;
	CatalogIndexState indexes;
	TupleTableSlot *slot;
	Relation index[INDEXED_FIELDS];
	IndexScanDesc scan[INDEXED_FIELDS];
} OpenSide;

static const char *const side_names[SIDE_TABLE_COUNT] = {
	"row_image", "lob_fragment", "pending_row", "row_address", "forwarded_row", "row_alias"};
static const char *const index_suffixes[INDEXED_FIELDS] = {"first", "second"};

static OpenSide open_sides[SIDE_TABLE_COUNT];

static OpenSide *
side_open(SideTable side)
{
	OpenSide *open = &open_sides[side];

	if (open->relation == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);

		open->relation = table_open(store_relation(side_names[side]), RowExclusiveLock);
		open->indexes = CatalogOpenIndexes(open->relation);
		open->slot = table_slot_create(open->relation, NULL);
		MemoryContextSwitchTo(previous);
	}
	return open;
}

void
side_tables_close(void)
{
	for (OpenSide *open = open_sides; open < open_sides + SIDE_TABLE_COUNT; open++)
	{
		if (open->relation == NULL)
			continue;
		ExecDropSingleTupleTableSlot(open->slot);
		for (int field = 0; field < INDEXED_FIELDS; field++)
		{
			if (open->scan[field] == NULL)
				continue;
			index_endscan(open->scan[field]);
			index_close(open->index[field], NoLock);
		}
		CatalogCloseIndexes(open->indexes);
		table_close(open->relation, NoLock);
		memset(open, 0, sizeof(*open));
	}
}

void
side_tables_forget(void)
{
	memset(open_sides, 0, sizeof(open_sides));
}

void
side_search(SideTable side, int32 table_id, int field, Bytes value)
{
	OpenSide *open = side_open(side);
	ScanKeyData keys[2];
	MemoryContext previous;

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(table_id));
	ScanKeyInit(&keys[1], 2,
				value.data != NULL ? BTEqualStrategyNumber : BTGreaterEqualStrategyNumber,
				value.data != NULL ? F_BYTEAEQ : F_BYTEAGE, bytes_to_datum(value));

	previous = MemoryContextSwitchTo(TopTransactionContext);
	if (open->scan[field] == NULL)
	{
		char *name = psprintf("%s_%s", side_names[side], index_suffixes[field]);

		open->index[field] = index_open(store_relation(name), AccessShareLock);
		open->scan[field] = index_beginscan(open->relation, open->index[field], SnapshotSelf, 2, 0);
	}
	index_rescan(open->scan[field], keys, 2, NULL, 0);
	MemoryContextSwitchTo(previous);
}

bool
side_next(SideTable side, int field, int wanted_fields, SideRow *row)
{
	OpenSide *open = &open_sides[side];
	TupleTableSlot *slot = open->slot;

	/* The scan allocates as it goes, and outlives the caller's context. */
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	bool found = index_getnext_slot(open->scan[field], ForwardScanDirection, slot);

	MemoryContextSwitchTo(previous);
	memset(row, 0, sizeof(*row));
	if (!found)
		return false;

	slot_getallattrs(slot);
	row->place = slot->tts_tid;
	for (int i = 0; i < wanted_fields && i + 1 < slot->tts_nvalid; i++)
	{
		if (!slot->tts_isnull[i + 1])
			row->fields[i] = bytes_from_datum(slot->tts_values[i + 1]);
	}
	return true;
}

bool
side_find(SideTable side, int32 table_id, int field, Bytes value, SideRow *row)
{
	side_search(side, table_id, field, value);
	if (side_next(side, field, SIDE_FIELDS, row))
		return true;
	row->fields[field] = value;
	return false;
}

void
side_store(SideTable side, int32 table_id, SideRow *row)
{
	OpenSide *open = side_open(side);
	Datum values[1 + SIDE_FIELDS] = {Int32GetDatum(table_id)};
	bool nulls[1 + SIDE_FIELDS] = {false};
	HeapTuple tuple;

	for (int i = 0; i < SIDE_FIELDS; i++)
	{
		nulls[i + 1] = row->fields[i].data == NULL;
		values[i + 1] = nulls[i + 1] ? (Datum) 0 : bytes_to_datum(row->fields[i]);
	}
	tuple = heap_form_tuple(RelationGetDescr(open->relation), values, nulls);
	if (ItemPointerIsValid(&row->place))
	{
		CommandCounterIncrement();
		CatalogTupleUpdateWithInfo(open->relation, &row->place, tuple, open->indexes);
	}
	else
		CatalogTupleInsertWithInfo(open->relation, tuple, open->indexes);
	row->place = tuple->t_self;
}

void
side_delete(SideTable side, SideRow *row)
{
	CommandCounterIncrement();
	CatalogTupleDelete(side_open(side)->relation, &row->place);
	ItemPointerSetInvalid(&row->place);
}

void
side_add_pair(SideTable side, int32 table_id, Bytes first, Bytes second)
{
	SideRow row = {.fields = {first, second}};

	side_store(side, table_id, &row);
}

void
side_delete_all(SideTable side, int32 table_id, int field, Bytes value)
{
	SideRow row;

	side_search(side, table_id, field, value);
	while (side_next(side, field, 0, &row))
		side_delete(side, &row);
}

void
side_tables_clear(int32 table_id)
{
	store_run("WITH images AS (DELETE FROM sqlcapture.row_image WHERE table_id = $1), "
			  "pending AS (DELETE FROM sqlcapture.pending_row WHERE table_id = $1), "
			  "addresses AS (DELETE FROM sqlcapture.row_address WHERE table_id = $1), "
			  "forwards AS (DELETE FROM sqlcapture.forwarded_row WHERE table_id = $1), "
			  "aliases AS (DELETE FROM sqlcapture.row_alias WHERE table_id = $1) "
			  "DELETE FROM sqlcapture.lob_fragment WHERE table_id = $1",
			  "i", table_id);
}
