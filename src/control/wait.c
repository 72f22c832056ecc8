/*
 * wait.c
 *		wait_until_current.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "common/steps.h"
#include "control/arguments.h"
#include "control/change.h"
#include "state/pipeline.h"
#include "state/sync.h"

PG_FUNCTION_INFO_V1(sqlcapture_wait_until_current);

Datum
sqlcapture_wait_until_current(PG_FUNCTION_ARGS)
{
	Pipeline *pipeline = named_pipeline(fcinfo);

	PreventCommandDuringRecovery("wait_until_current()");
	if (!pipeline_is_visible(pipeline->owner))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be owner of pipeline \"%s\"", pipeline->name)));
	if (is_being_changed_here(pipeline->id))
		ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
						errmsg("pipeline \"%s\" cannot run until this transaction, which has "
							   "changed it, commits",
							   pipeline->name),
						errhint("Commit, then call wait_until_current.")));
	release_snapshot_of_call(fcinfo);
	PushActiveSnapshot(GetTransactionSnapshot());
	sync_wait(pipeline, deadline_argument(fcinfo, 1));
	if (PG_ARGISNULL(2) || !PG_GETARG_BOOL(2))
		raise_if_stale(pipeline);
	PopActiveSnapshot();
	PG_RETURN_VOID();
}
