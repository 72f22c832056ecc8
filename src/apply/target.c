/*
 * target.c
 *		A target table that is open for the present batch: its converters and its leaves.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/tableam.h"
#include "common/hashfn.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "apply/bad_text.h"
#include "apply/target.h"
#include "common/report.h"
#include "format/row.h"

static List *open_tables;

Form_pg_attribute
target_column(const Target *target, int column)
{
	return TupleDescAttr(RelationGetDescr(target->root->relation),
						 target->root->attributes[column]);
}

static TargetRow
make_row(int column_count)
{
	return (TargetRow){palloc0(sizeof(Datum) * column_count), palloc0(column_count),
					   palloc0(column_count)};
}

/* A clustered index never holds a key twice; any other is brought up to date after the rows. */
static bool
key_can_collide(const TableDef *def)
{
	KeyLayout clustering;

	if (def->partition_count == 0 || !key_layout_of(&def->partitions[0], &clustering) ||
		clustering.count != table_key_count(def))
		return true;
	for (int i = 0; i < def->column_count; i++)
	{
		const StoredColumn *stored = find_stored_column(&def->partitions[0], def->columns[i].id);

		if (def->columns[i].key_ordinal > 0 && (stored == NULL || stored->key_ordinal == 0))
			return true;
	}
	return false;
}

static void
create_converters(Target *target)
{
	const TableDef *def = &target->table->def;

	target->converters = palloc(sizeof(Converter *) * def->column_count);
	for (int i = 0; i < def->column_count; i++)
	{
		Form_pg_attribute attribute = target_column(target, i);
		Fault fault;

		target->converters[i] = converter_create(&def->columns[i].type, attribute->atttypid,
												 attribute->atttypmod, &fault);
		if (target->converters[i] == NULL)
			raise_problem(FAULT_TARGET_UNSUITABLE, "column \"%s\" does not suit its source: %s",
						  NameStr(attribute->attname), fault.detail);
		if (target->table->settings.replaces_bad_text && def->columns[i].key_ordinal == 0)
			converter_replace_bad_text(target->converters[i]);
	}
}

static void
prepare_routing(Target *target)
{
	Leaf *root = target->root;

	target->routing = makeNode(ModifyTableState);
	target->routing->ps.state = root->estate;
	target->routing->operation = CMD_INSERT;
	target->routing->resultRelInfo = root->info;
	target->routing->rootResultRelInfo = root->info;
	target->router = ExecSetupPartitionTupleRouting(root->estate, root->relation);
	target->leaves = byte_map_create(target->context, 16, NULL);
}

Target *
target_of(TrackedTable *table)
{
	MemoryContext previous;
	Target *target;

	table_in_hand = table;
	if (table->open_target != NULL)
		return table->open_target;

	previous = MemoryContextSwitchTo(TopTransactionContext);
	open_tables = lappend(open_tables, table);
	MemoryContextSwitchTo(
		AllocSetContextCreate(TopTransactionContext, "sqlcapture target", ALLOCSET_DEFAULT_SIZES));

	target = palloc0(sizeof(Target));
	target->table = table;
	target->context = CurrentMemoryContext;
	target->root =
		leaf_open(table, OidIsValid(table->fresh_copy) ? table->fresh_copy : table->target);
	initStringInfo(&target->recovered);
	target->row = make_row(table->def.column_count);
	target->old_key = make_row(table->def.column_count);
	target->key_count = table_key_count(&table->def);
	for (int i = 0; i < target->key_count; i++)
		target->key_columns[i] = table_key_column(&table->def, i + 1);
	target->key_can_collide = key_can_collide(&table->def);
	create_converters(target);
	if (table->settings.row_filter != NULL)
		target->filter = row_filter_create(target->root);
	if (target->root->relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		prepare_routing(target);

	MemoryContextSwitchTo(previous);
	table->open_target = target;
	return target;
}

void
target_close(TrackedTable *table)
{
	Target *target = table->open_target;

	leaves_release();
	if (target == NULL)
		return;
	if (target->routing != NULL)
	{
		byte_map_iterator iterator;
		ByteMapEntry *entry;

		byte_map_start_iterate(target->leaves, &iterator);
		while ((entry = byte_map_iterate(target->leaves, &iterator)) != NULL)
			leaf_close(entry->value);
		ExecCleanupTupleRouting(target->routing, target->router);
	}
	leaf_close(target->root);
	MemoryContextDelete(target->context);
	table->open_target = NULL;
}

void
targets_close(void)
{
	ListCell *cell;

	foreach(cell, open_tables)
		target_close(lfirst(cell));
	open_tables = NIL;
}

int
targets_open_count(void)
{
	return list_length(open_tables);
}

void
targets_forget(void)
{
	leaves_forget();
	open_tables = NIL;
}

/* A unique index covers the partition key, so the row key alone picks the partition. */
static Leaf *
route(Target *target, const TargetRow *key)
{
	Leaf *root = target->root;
	TupleTableSlot *slot = ExecStoreAllNullTuple(root->new_row);
	Oid partition;
	Leaf *leaf;

	for (int i = 0; i < target->key_count; i++)
	{
		int column = target->key_columns[i];

		slot->tts_values[root->attributes[column]] = key->values[column];
		slot->tts_isnull[root->attributes[column]] = key->nulls[column];
	}
	leaf_enter(root);
	ResetPerTupleExprContext(root->estate);
	partition = RelationGetRelid(
		ExecFindPartition(target->routing, root->info, target->router, slot, root->estate)
			->ri_RelationDesc);

	leaf = byte_map_get(target->leaves, (Bytes){(uint8_t *) &partition, sizeof(Oid)});
	if (leaf == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(target->context);

		leaf = leaf_open(target->table, partition);
		byte_map_put(target->leaves, bytes_copy((Bytes){(uint8_t *) &partition, sizeof(Oid)}),
					 leaf);
		MemoryContextSwitchTo(previous);
	}
	return leaf;
}

Leaf *
target_leaf(Target *target, const TargetRow *key)
{
	Leaf *leaf = target->routing != NULL ? route(target, key) : target->root;

	leaf_enter(leaf);
	return leaf;
}

static RecentUpdate *
recent_update(const Target *target, Bytes locator)
{
	return &target->recent_updates[hash_bytes(locator.data, (int) locator.length) % RECENT_UPDATES];
}

void
target_note_update(Target *target, Leaf *leaf, Bytes locator)
{
	RecentUpdate *recent;

	if (locator.length > RECENT_LOCATOR_SIZE || leaf->fires_triggers)
		return;
	if (target->recent_updates == NULL)
		target->recent_updates =
			MemoryContextAllocZero(target->context, sizeof(RecentUpdate) * RECENT_UPDATES);
	recent = recent_update(target, locator);
	recent->leaf = leaf;
	recent->place = leaf->new_row->tts_tid;
	recent->length = locator.length;
	memcpy(recent->locator, locator.data, locator.length);
}

Leaf *
target_find_updated(Target *target, Bytes locator)
{
	RecentUpdate *recent = target->recent_updates != NULL ? recent_update(target, locator) : NULL;

	if (recent == NULL || !bytes_equal(locator, (Bytes){recent->locator, recent->length}) ||
		!table_tuple_fetch_row_version(recent->leaf->relation, &recent->place, SnapshotSelf,
									   recent->leaf->old_row))
		return NULL;
	leaf_enter(recent->leaf);
	return recent->leaf;
}

char *
target_describe_key(const Target *target, const TargetRow *key)
{
	StringInfoData names;
	StringInfoData values;

	initStringInfo(&names);
	initStringInfo(&values);
	for (int i = 0; i < target->key_count; i++)
	{
		int column = target->key_columns[i];
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(target_column(target, column)->atttypid, &output, &is_varlena);
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 target->table->def.columns[column].name);
		appendStringInfo(&values, "%s%s", i > 0 ? ", " : "",
						 key->nulls[column] ? "null"
											: OidOutputFunctionCall(output, key->values[column]));
	}
	return psprintf("(%s)=(%s)", names.data, values.data);
}

static inline void
convert_column(Target *target, int column, const SourceValue *value, TargetRow *into)
{
	into->unchanged[column] = value->form == VALUE_UNCHANGED;
	if (!into->unchanged[column])
		into->values[column] =
			convert_value(target->converters[column], value, &into->nulls[column]);
}

/* Our own errors leave nothing to clean up, so they can be raised again with more to say. */
static void
explain_conversion_error(const Target *target, int column, MemoryContext context)
{
	const SourceColumn *def = &target->table->def.columns[column];
	bool key_is_known = target->key_count > 0 && def->key_ordinal == 0;
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	if (fault_of_error(error) == FAULT_NONE)
		PG_RE_THROW();
	FlushErrorState();
	raise_problem(fault_of_error(error), "column \"%s\"%s%s: %s", def->name,
				  key_is_known ? " of the row with key " : "",
				  key_is_known ? target_describe_key(target, &target->row) : "", error->message);
}

void
target_convert_to_compare(Target *target, const SourceValue *values)
{
	const TableDef *def = &target->table->def;
	MemoryContext context = CurrentMemoryContext;
	volatile int column = 0;

	leaf_enter(target->root);
	PG_TRY();
	{
		for (int i = 0; i < target->key_count; i++)
		{
			column = target->key_columns[i];
			convert_column(target, column, &values[column], &target->row);
		}
		for (column = 0; column < def->column_count; column++)
		{
			if (def->columns[column].key_ordinal == 0)
				convert_column(target, column, &values[column], &target->row);
		}
	}
	PG_CATCH();
	{
		explain_conversion_error(target, column, context);
	}
	PG_END_TRY();
}

void
target_convert(Target *target, const SourceValue *values)
{
	target_convert_to_compare(target, values);
	if (target->table->settings.replaces_bad_text)
		bad_text_record(target);
}

void
target_convert_key(Target *target, Bytes packed_key)
{
	leaf_enter(target->root);
	for (int i = 0; i < target->key_count; i++)
	{
		SourceValue value = unpack_value(&packed_key);

		convert_column(target, target->key_columns[i], &value, &target->old_key);
	}
}

/* A value that no row could hold is not worth fetching, and U+FFFD may stand for anything. */
static bool
tells_of_source(const Target *target, Datum varlena)
{
	return toast_raw_datum_size(varlena) <= (Size) 4 * ROW_MAX_SIZE &&
		   !(target->table->settings.replaces_bad_text && bad_text_may_be_in(varlena));
}

OldValue *
target_recover(Target *target, Leaf *leaf)
{
	static const Certainty certainties[] = {[RECOVERED_EXACT] = CERTAIN_BYTES,
											[RECOVERED_LENGTH] = CERTAIN_MICROSECONDS,
											[RECOVERED_NOTHING] = CERTAIN_NOTHING};
	const TableDef *def = &target->table->def;
	OldValue *old = palloc0(sizeof(OldValue) * def->column_count);
	TupleTableSlot *slot = leaf->old_row;
	StringInfoData stored;
	size_t at = 0;

	initStringInfo(&stored);
	slot_getallattrs(slot);
	for (int i = 0; i < def->column_count; i++)
	{
		int attribute = leaf->attributes[i];
		int start = stored.len;

		if (slot->tts_isnull[attribute])
			continue;

		if (TupleDescAttr(slot->tts_tupleDescriptor, attribute)->attlen == -1 &&
			!tells_of_source(target, slot->tts_values[attribute]))
			old[i].certainty = CERTAIN_NOTHING;
		else
			old[i].certainty = certainties[recover_value(target->converters[i],
														 slot->tts_values[attribute], &stored)];
		old[i].value = (SourceValue){VALUE_STORED, {NULL, (size_t) (stored.len - start)}};
	}
	for (int i = 0; i < def->column_count; at += old[i++].value.bytes.length)
		old[i].value.bytes.data = (uint8_t *) stored.data + at;
	return old;
}
