/*
 * activity.c
 *		What workers report through shared memory, as rows for the views.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/report.h"
#include "state/pipeline.h"
#include "state/shared.h"

#define ACTIVITY_COLUMNS 15

PG_FUNCTION_INFO_V1(sqlcapture_worker_activity);

typedef struct Output
{
	int count;
	Datum values[ACTIVITY_COLUMNS];
	bool nulls[ACTIVITY_COLUMNS];
} Output;

static void
put(Output *output, bool present, Datum value)
{
	output->values[output->count] = value;
	output->nulls[output->count++] = !present;
}

static void
put_time(Output *output, TimestampTz time)
{
	put(output, time != 0, TimestampTzGetDatum(time));
}

static void
put_slot(ReturnSetInfo *result, const PipelineSlot *slot)
{
	const Activity *activity = &slot->activity;
	bool has_failed = activity->last_error.code != FAULT_NONE;
	Output output = {0};

	put(&output, true, Int32GetDatum(slot->pipeline_id));
	put(&output, slot->worker_pid != 0, Int32GetDatum(slot->worker_pid));
	put_time(&output, activity->current_as_of);
	put(&output, true, BoolGetDatum(activity->caught_up));
	put_time(&output, activity->last_contact);
	put(&output, true, Int64GetDatum(activity->spilled_bytes));
	put(&output, true, Int32GetDatum(activity->loading_table));
	put(&output, true, Int64GetDatum(activity->loading_rows));
	put(&output, has_failed, CStringGetTextDatum(fault_info(activity->last_error.code)->name));
	put(&output, has_failed, CStringGetTextDatum(printable_text(activity->last_error.detail)));
	put(&output, has_failed, CStringGetTextDatum(printable_text(activity->last_fix)));
	put_time(&output, activity->failing_since);
	put(&output, activity->log_hold.since != 0, Int64GetDatum(activity->log_hold.bytes));
	put_time(&output, activity->log_hold.since);
	put(&output, activity->log_hold.is_overdue,
		CStringGetTextDatum(printable_text(activity->log_hold.fix)));
	tuplestore_putvalues(result->setResult, result->setDesc, output.values, output.nulls);
}

Datum
sqlcapture_worker_activity(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; shared != NULL && i < shared->slot_count; i++)
	{
		PipelineSlot copy;

		shared_lock();
		copy = shared->slots[i];
		shared_unlock();
		if (copy.database == MyDatabaseId && pipeline_is_visible(copy.owner))
			put_slot((ReturnSetInfo *) fcinfo->resultinfo, &copy);
	}
	return (Datum) 0;
}
