/*
 * events.c
 *		What has happened to a pipeline lately.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "state/events.h"
#include "state/store.h"

#define EVENTS_PER_PRUNING 100

void
event_record(int32 pipeline_id, const TableDef *table, const char *kind, const char *detail)
{
	StoreRows *rows = store_run(
		"INSERT INTO sqlcapture.event (pipeline_id, role, source_schema, source_table, kind, detail) "
		"VALUES ($1, $2, $3, $4, $5, $6) RETURNING id",
		"ittttt", pipeline_id, GetUserNameFromId(GetOuterUserId(), false),
		table ? table->schema : NULL, table ? table->name : NULL, kind, detail);

	/* Another process may be pruning, in a transaction that is not worth waiting for. */
	if (store_next(rows) && store_bigint(rows) % EVENTS_PER_PRUNING == 0)
		store_run("DELETE FROM sqlcapture.event WHERE id IN (SELECT id FROM sqlcapture.event "
				  "WHERE pipeline_id = $1 AND id <= (SELECT id FROM sqlcapture.event "
				  "WHERE pipeline_id = $1 ORDER BY id DESC OFFSET $2 LIMIT 1) "
				  "FOR UPDATE SKIP LOCKED)",
				  "ii", pipeline_id, EVENTS_KEPT);
}
