/*
 * admission.c
 *		Takes tables that are new or being reloaded into a pipeline's stream.
 *
 * Such a table may need log from before the position.  The stream then goes back, and each other
 * table's start_lsn keeps it from seeing a commit twice.
 */
#include "postgres.h"

#include "apply/batch.h"
#include "apply/target_ddl.h"
#include "common/report.h"
#include "worker/admission.h"

static bool
awaits_admission(const TrackedTable *table)
{
	return table->state == TABLE_LOADING && !table->described;
}

static void
check_identity(Source *source, Stream *stream)
{
	char *identity = source->methods->identity(source);
	const char *expected = stream->position.source_identity;

	if (expected != NULL && strcmp(identity, expected) != 0)
		raise_problem(source->options->host != NULL ? FAULT_SOURCE_DIVERGED : FAULT_WRONG_DATABASE,
					  "server \"%s\" is no longer the database that the pipeline has followed",
					  source->options->name);
	stream->position.source_identity = identity;
}

static void
go_back_to(Stream *stream, Lsn start, Lsn restart)
{
	Position *position = &stream->position;
	ListCell *cell;

	if (!lsn_is_set(position->restart))
	{
		position->applied = position->read = start;
		position->restart = restart;
		return;
	}
	if (lsn_is_set(restart))
		position->restart = lsn_min(position->restart, restart);
	if (!lsn_after(position->read, start))
		return;

	foreach(cell, stream->tables)
	{
		TrackedTable *table = lfirst(cell);

		if (table_is_followed(table) && lsn_after(position->read, table->start_lsn))
		{
			table->start_lsn = position->read;
			table_save(table);
		}
	}
	position->applied = position->read = start;
	position->read_digest = 0;
}

static void
admit_table(Source *source, Stream *stream, TargetPlanner *planner, TrackedTable *table,
			const TableDef *def, const Finding *obstacle, Lsn start)
{
	TargetPlan plan;

	if (def == NULL)
	{
		table_set_aside(table, TABLE_REFUSED, FAULT_SCHEMA_CHANGE,
						psprintf("the source has no table %s", table_label(&table->def)), NULL);
		return;
	}
	if (obstacle != NULL)
	{
		table_set_aside(table, TABLE_REFUSED, obstacle->code, obstacle->detail, obstacle->fix);
		return;
	}
	table->def = *def;
	plan = target_plan(planner, table);
	if (plan.defect != NULL)
	{
		table_set_aside(table, TABLE_REFUSED, plan.code, plan.defect, plan.fix);
		return;
	}
	target_establish(stream->pipeline, table, &plan);
	target_reset(stream->pipeline, table);

	table->described = true;
	table->start_lsn = start;
	source->methods->admit(source, stream, table);
	table_save_layout(table);
}

typedef struct StartChoice
{
	Source *source;
	const Stream *stream;
	Lsn start;
	Lsn restart;
} StartChoice;

static void
choose_start(void *arg)
{
	StartChoice *choice = arg;

	choice->start =
		choice->source->methods->choose_start(choice->source, choice->stream, &choice->restart);
}

/* If the source cannot start a table anew, that is no reason to halt those that it is feeding. */
static bool
find_start(StartChoice *choice, List *waiting)
{
	const Finding *failure;
	List *findings = NIL;
	bool others_flow = false;
	ListCell *cell;

	foreach(cell, choice->stream->tables)
		others_flow |= table_is_followed(lfirst(cell));
	if (finding_try(&findings, "start", choose_start, choice))
		return true;

	failure = linitial(findings);
	if (!others_flow || fault_info(failure->code)->reach == REACH_PASSING)
		raise_finding(failure);
	foreach(cell, waiting)
		table_set_aside(lfirst(cell), TABLE_QUARANTINED, failure->code, failure->detail,
						failure->fix);
	return false;
}

static const Finding *
first_error(List *findings, const TableDef *def)
{
	ListCell *cell;

	foreach(cell, findings)
	{
		const Finding *finding = lfirst(cell);

		if (finding->table == def && finding->severity == SEVERITY_ERROR)
			return finding;
	}
	return NULL;
}

void
admit_tables(Source *source, Stream *stream)
{
	List *findings = NIL;
	List *found = NIL;
	StartChoice choice = {.source = source, .stream = stream};
	List *waiting = NIL;
	TargetPlanner *planner;
	ByteMap *defs;
	ListCell *cell;

	check_identity(source, stream);
	foreach(cell, stream->tables)
	{
		if (awaits_admission(lfirst(cell)))
			waiting = lappend(waiting, lfirst(cell));
	}
	if (waiting == NIL || !find_start(&choice, waiting))
		return;

	defs = index_table_defs(source->methods->describe(source, true));
	foreach(cell, waiting)
	{
		TableDef *def = find_table_def(defs, &((TrackedTable *) lfirst(cell))->def);

		if (def != NULL)
			found = lappend(found, def);
	}
	source->methods->check_tables(source, found, &findings);
	planner = target_planner(stream->pipeline, stream->tables);
	go_back_to(stream, choice.start, choice.restart);

	/* A batch for each, since thousands of tables would use up the lock table. */
	foreach(cell, waiting)
	{
		TrackedTable *table = lfirst(cell);
		const TableDef *def = find_table_def(defs, &table->def);

		batch_begin();
		table_in_hand = table;
		admit_table(source, stream, planner, table, def, first_error(findings, def), choice.start);
		batch_commit(&stream->position, false);
	}
}
