/*
 * ddl_guard.c
 *		Watches for local DDL that changes a target's rows without writing to it.
 *
 * A partition that comes or goes with rows is refused, as any local write is.  A change of a column
 * only draws a warning, since it is also how users mend a target.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "control/ddl_guard.h"
#include "control/write_guard.h"
#include "state/store.h"

typedef struct DroppedPartition
{
	char *name;
	List *ancestors;
} DroppedPartition;

/* Partitions go before their table, so only the statement's end shows whether the table stays. */
typedef struct Drops
{
	MemoryContext context;
	bool spares_extension; /* so its tables can be asked in the middle of the statement */
	List *partitions;
} Drops;

static ProcessUtility_hook_type next_utility_hook;
static object_access_hook_type next_access_hook;

static Drops *drops_under_way;

/* A foreign table's rows are out of sight, so it counts as holding some. */
static bool
holds_rows(Oid partition)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	bool found = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(partition, AccessShareLock, NULL))
	{
		Relation member = table_open(lfirst_oid(cell), AccessShareLock);

		if (!found && member->rd_rel->relkind == RELKIND_RELATION)
		{
			TupleTableSlot *row = table_slot_create(member, NULL);
			TableScanDesc scan = table_beginscan(member, snapshot, 0, NULL);

			found = table_scan_getnextslot(scan, ForwardScanDirection, row);
			table_endscan(scan);
			ExecDropSingleTupleTableSlot(row);
		}
		found |= member->rd_rel->relkind == RELKIND_FOREIGN_TABLE;
		table_close(member, NoLock);
	}
	UnregisterSnapshot(snapshot);
	return found;
}

static bool
find_guard(Oid relation, Guard *guard)
{
	return write_guard_applies() &&
		   write_guard_find(lcons_oid(relation, get_partition_ancestors(relation)), guard);
}

static void
refuse_partition(const Guard *guard, const char *name)
{
	write_guard_refuse(guard, psprintf("add or remove the rows of partition \"%s\"", name));
}

static void
check_partition_move(Oid parent, Oid partition)
{
	Guard guard;

	if (get_rel_relkind(parent) == RELKIND_PARTITIONED_TABLE && find_guard(parent, &guard) &&
		holds_rows(partition))
		refuse_partition(&guard, get_rel_name(partition));
}

static void
note_drop(Drops *drops, Oid relation)
{
	MemoryContext previous;
	DroppedPartition *dropped;
	Guard guard;

	if (get_rel_relkind(relation) != RELKIND_RELATION || !get_rel_relispartition(relation) ||
		(drops->spares_extension && !find_guard(relation, &guard)) || !holds_rows(relation))
		return;
	previous = MemoryContextSwitchTo(drops->context);
	dropped = palloc(sizeof(DroppedPartition));
	*dropped = (DroppedPartition){get_rel_name(relation), get_partition_ancestors(relation)};
	drops->partitions = lappend(drops->partitions, dropped);
	MemoryContextSwitchTo(previous);
}

/* A target that was dropped too is no longer guarded by now. */
static void
check_drops(const Drops *drops)
{
	ListCell *cell;

	foreach(cell, drops->partitions)
	{
		const DroppedPartition *dropped = lfirst(cell);
		Guard guard;

		if (write_guard_applies() && write_guard_find(dropped->ancestors, &guard))
			refuse_partition(&guard, dropped->name);
	}
}

static void
check_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
	if (next_access_hook != NULL)
		next_access_hook(access, catalog, object, part, argument);
	if (access == OAT_POST_ALTER && catalog == InheritsRelationId)
		check_partition_move(((ObjectAccessPostAlter *) argument)->auxiliary_id, object);
	else if (access == OAT_DROP && catalog == RelationRelationId && part == 0 &&
			 drops_under_way != NULL)
		note_drop(drops_under_way, object);
}

/* InvalidOid for a relation that the user may not alter: PostgreSQL has the words for that. */
static Oid
own_relation(const RangeVar *name)
{
	Oid relation = RangeVarGetRelid(name, NoLock, true);

	return OidIsValid(relation) && pg_class_ownercheck(relation, GetUserId()) ? relation
																			  : InvalidOid;
}

static void
warn_of_column(const RangeVar *name, const char *column)
{
	Oid relation = own_relation(name);
	Guard guard;

	if (OidIsValid(relation) && find_guard(relation, &guard) &&
		store_run("SELECT FROM sqlcapture.source_column WHERE table_id = $1 AND target_column = $2",
				  "it", guard.table_id, column)
				->count > 0)
		ereport(WARNING,
				(errcode(ERRCODE_WARNING),
				 errmsg("column \"%s\" of table \"%s\" is filled by pipeline \"%s\"", column,
						name->relname, guard.pipeline),
				 errhint("If this changes its values, call sqlcapture.reload for the table.")));
}

/* This one hides the rows, and commits, before it reaches the hook that sees other moves. */
static void
check_concurrent_detach(const RangeVar *table, const PartitionCmd *command)
{
	Oid parent = command->concurrent ? own_relation(table) : InvalidOid;
	Oid partition = OidIsValid(parent) ? RangeVarGetRelid(command->name, NoLock, true) : InvalidOid;

	if (OidIsValid(partition) && list_member_oid(get_partition_ancestors(partition), parent))
		check_partition_move(parent, partition);
}

static void
check_unlogging(const RangeVar *name)
{
	Oid relation = own_relation(name);
	Guard guard;

	if (OidIsValid(relation) && find_guard(relation, &guard))
		write_guard_refuse(&guard, psprintf("let a crash empty table \"%s\"", name->relname));
}

static void
check_alter_table(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AlterColumnType || command->subtype == AT_DropColumn)
			warn_of_column(statement->relation, command->name);
		else if (command->subtype == AT_DetachPartition)
			check_concurrent_detach(statement->relation, (PartitionCmd *) command->def);
		else if (command->subtype == AT_SetUnLogged)
			check_unlogging(statement->relation);
	}
}

static void
check_utility(PlannedStmt *plan, const char *query, bool read_only_tree,
			  ProcessUtilityContext context, ParamListInfo parameters,
			  QueryEnvironment *environment, DestReceiver *destination, QueryCompletion *completion)
{
	const Node *statement = plan->utilityStmt;
	const RenameStmt *renaming = IsA(statement, RenameStmt) ? (RenameStmt *) statement : NULL;
	Drops *outer = drops_under_way;
	Drops drops = {.context = CurrentMemoryContext};

	if (IsA(statement, AlterTableStmt))
		check_alter_table((AlterTableStmt *) statement);
	else if (renaming != NULL && renaming->renameType == OBJECT_COLUMN)
		warn_of_column(renaming->relation, renaming->subname);
	else if (IsA(statement, DropStmt))
		drops.spares_extension = ((DropStmt *) statement)->removeType == OBJECT_TABLE;

	drops_under_way =
		(IsA(statement, DropStmt) || IsA(statement, DropOwnedStmt)) && write_guard_applies()
			? &drops
			: NULL;
	PG_TRY();
	{
		(next_utility_hook != NULL ? next_utility_hook : standard_ProcessUtility)(
			plan, query, read_only_tree, context, parameters, environment, destination, completion);
	}
	PG_FINALLY();
	{
		drops_under_way = outer;
	}
	PG_END_TRY();
	check_drops(&drops);
}

void
ddl_guard_install(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = check_utility;
	next_access_hook = object_access_hook;
	object_access_hook = check_access;
}
