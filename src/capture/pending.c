/*
 * pending.c
 *		Addresses whose target rows are not in step with the log: queued, or read and ahead.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "capture/pending.h"
#include "capture/row_cache.h"
#include "common/report.h"
#include "state/store.h"

enum
{
	FIELD_ADDRESS,
	FIELD_STAGE,
	FIELD_DETAIL
};

/* The detail: three LSNs, a flag, and the likely key. */
#define DETAIL_AFTER LSN_SIZE
#define DETAIL_QUEUED_AT (DETAIL_AFTER + LSN_SIZE)
#define DETAIL_WAS_UPDATED (DETAIL_QUEUED_AT + LSN_SIZE)
#define DETAIL_LIKELY_KEY (DETAIL_WAS_UPDATED + 1)

/* No packed key starts so, and a row id is shorter. */
#define ALIAS_PREFIX 0xFFFE

static const uint8_t stage_bytes[PENDING_STAGES] = {PENDING_QUEUED, PENDING_BLOCKED, PENDING_AHEAD,
													PENDING_ALIAS};

static void
count(LiveTable *live, PendingStage stage, int64 more)
{
	live->pending[stage] += more;
	live->position->rows_ahead += more;
}

static bool
awaits_read(PendingStage stage)
{
	return stage == PENDING_QUEUED || stage == PENDING_BLOCKED;
}

static void
count_entry(LiveTable *live, const Pending *entry, int more)
{
	count(live, entry->stage, more);
	if (awaits_read(entry->stage) && !lsn_after(entry->queued_at, live->fence))
		live->owed += more;
}

void
pending_set_fence(LiveTable *live)
{
	live->fence = live->position->read;
	live->owed = live->pending[PENDING_QUEUED] + live->pending[PENDING_BLOCKED];
}

void
pending_count(LiveTable *live)
{
	StoreRows *rows = store_run("SELECT get_byte(stage, 0), count(*) FROM sqlcapture.pending_row "
								"WHERE table_id = $1 GROUP BY 1",
								"i", live->table->id);

	while (store_next(rows))
	{
		PendingStage stage = (PendingStage) (store_int(rows) % PENDING_STAGES);

		count(live, stage, store_bigint(rows));
	}
}

void
pending_reset(LiveTable *live)
{
	for (PendingStage stage = 0; stage < PENDING_STAGES; stage++)
		count(live, stage, -live->pending[stage]);
	live->owed = 0;
}

static void
decode(Pending *entry)
{
	Bytes stage = entry->stored.fields[FIELD_STAGE];
	Bytes detail = entry->stored.fields[FIELD_DETAIL];

	if (stage.length != 1 || stage.data[0] >= PENDING_STAGES || detail.length < DETAIL_LIKELY_KEY)
		raise_problem(FAULT_ROW_UNKNOWN, "an entry of sqlcapture.pending_row is ill-formed");
	entry->address = entry->stored.fields[FIELD_ADDRESS];
	entry->stage = (PendingStage) stage.data[0];
	entry->before = get_lsn(detail.data);
	entry->after = get_lsn(detail.data + DETAIL_AFTER);
	entry->queued_at = get_lsn(detail.data + DETAIL_QUEUED_AT);
	entry->was_updated = detail.data[DETAIL_WAS_UPDATED];
	entry->likely_key = (Bytes){detail.data + DETAIL_LIKELY_KEY, detail.length - DETAIL_LIKELY_KEY};
}

bool
pending_find(LiveTable *live, Bytes address, Pending *entry)
{
	bool has_any = false;

	memset(entry, 0, sizeof(*entry));
	entry->address = address;
	for (PendingStage stage = 0; stage < PENDING_STAGES; stage++)
		has_any |= live->pending[stage] > 0;
	if (!has_any ||
		!side_find(SIDE_PENDING_ROW, live->table->id, FIELD_ADDRESS, address, &entry->stored))
		return false;
	decode(entry);
	return true;
}

static void
put_lsn(uint8_t *at, Lsn lsn)
{
	put_u32(at, lsn.vlf);
	put_u32(at + 4, lsn.block);
	put_u16(at + 8, lsn.slot);
}

void
pending_store(LiveTable *live, Pending *entry, PendingStage stage)
{
	bool exists = ItemPointerIsValid(&entry->stored.place);
	uint8_t *bytes = palloc(DETAIL_LIKELY_KEY + entry->likely_key.length);
	Bytes detail = {bytes, DETAIL_LIKELY_KEY + entry->likely_key.length};

	if (awaits_read(stage) && !(exists && awaits_read(entry->stage)))
		entry->queued_at = live->position->read;
	put_lsn(bytes + DETAIL_QUEUED_AT, entry->queued_at);
	put_lsn(bytes, entry->before);
	put_lsn(bytes + DETAIL_AFTER, entry->after);
	bytes[DETAIL_WAS_UPDATED] = entry->was_updated;
	if (entry->likely_key.length > 0)
		memcpy(bytes + DETAIL_LIKELY_KEY, entry->likely_key.data, entry->likely_key.length);
	if (exists && stage == entry->stage && bytes_equal(detail, entry->stored.fields[FIELD_DETAIL]))
		return;

	if (exists)
		count_entry(live, entry, -1);
	entry->stage = stage;
	count_entry(live, entry, 1);
	entry->stored.fields[FIELD_ADDRESS] = entry->address;
	entry->stored.fields[FIELD_STAGE] = (Bytes){&stage_bytes[stage], 1};
	entry->stored.fields[FIELD_DETAIL] = detail;
	side_store(SIDE_PENDING_ROW, live->table->id, &entry->stored);
	row_cache_drop(live->table, entry->address);
}

void
pending_remove(LiveTable *live, Pending *entry)
{
	count_entry(live, entry, -1);
	side_delete(SIDE_PENDING_ROW, &entry->stored);
}

void
pending_queue(LiveTable *live, Bytes address, Bytes likely_key)
{
	Pending entry;
	bool is_blocked = pending_find(live, address, &entry) && entry.stage == PENDING_BLOCKED;

	if (likely_key.length > 0)
		entry.likely_key = likely_key;
	pending_store(live, &entry, is_blocked ? PENDING_BLOCKED : PENDING_QUEUED);
}

List *
pending_list(LiveTable *live, PendingStage stage, int64 skip, int limit)
{
	List *entries = NIL;
	SideRow stored;

	side_search(SIDE_PENDING_ROW, live->table->id, FIELD_STAGE, (Bytes){&stage_bytes[stage], 1});
	for (int64 i = 0; i < skip + limit; i++)
	{
		Pending *entry;

		if (!side_next(SIDE_PENDING_ROW, FIELD_STAGE, i < skip ? 0 : SIDE_FIELDS, &stored))
			break;
		if (i < skip)
			continue;
		entry = palloc0(sizeof(Pending));
		entry->stored = stored;
		decode(entry);
		entries = lappend(entries, entry);
	}
	return entries;
}

void
pending_retire(LiveTable *live, Pending *entry)
{
	if (entry->was_updated && address_locator(live, entry->address).data == NULL)
	{
		Fault fault;

		fault_set(&fault, FAULT_ROW_UNKNOWN,
				  "the log updates heap row " ROW_ID_FORMAT ", and the server shows no row there: "
				  "it may have been forwarded before the load",
				  ROW_ID_ARGS(get_row_id(entry->address.data)));
		raise_fault_with_fix(&fault,
							 "Give the table a clustered index, or remove its forwarded rows "
							 "with ALTER TABLE ... REBUILD; then call sqlcapture.reload.");
	}
	pending_remove(live, entry);
}

/* Visits the entries of a stage, each in a memory context of its own. */
static void
each_entry(LiveTable *live, PendingStage stage, Lsn passed,
		   void (*visit)(LiveTable *live, Pending *entry, Lsn passed))
{
	MemoryContext per_entry =
		AllocSetContextCreate(CurrentMemoryContext, "sqlcapture entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous;
	Pending entry;

	side_search(SIDE_PENDING_ROW, live->table->id, FIELD_STAGE, (Bytes){&stage_bytes[stage], 1});
	previous = MemoryContextSwitchTo(per_entry);
	while (side_next(SIDE_PENDING_ROW, FIELD_STAGE, SIDE_FIELDS, &entry.stored))
	{
		CHECK_FOR_INTERRUPTS();
		decode(&entry);
		visit(live, &entry, passed);
		MemoryContextReset(per_entry);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(per_entry);
}

static void
retire_if_passed(LiveTable *live, Pending *entry, Lsn passed)
{
	if (lsn_after(entry->after, passed))
		live->sweep_at = lsn_max(live->sweep_at, entry->after);
	else
		pending_retire(live, entry);
}

void
pending_sweep(LiveTable *live, Lsn passed)
{
	live->sweep_at = NO_LSN;
	each_entry(live, PENDING_AHEAD, passed, retire_if_passed);
}

void
pending_note_alias(LiveTable *live, RowId alias)
{
	uint8_t address[2 + ROW_ID_SIZE];
	Pending entry;

	put_u16(address, ALIAS_PREFIX);
	put_row_id(address + 2, alias);
	if (!pending_find(live, (Bytes){address, sizeof(address)}, &entry))
		pending_store(live, &entry, PENDING_ALIAS);
}

/*
 * An alias that no loaded row has is of a row that came or went meanwhile, and is queued for that.
 */
static void
resolve_alias(LiveTable *live, Pending *entry, Lsn passed)
{
	(void) address_queue_alias(live, get_row_id(entry->address.data + 2));
	pending_remove(live, entry);
}

void
pending_resolve_aliases(LiveTable *live)
{
	each_entry(live, PENDING_ALIAS, NO_LSN, resolve_alias);
}
