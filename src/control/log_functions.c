/*
 * log_functions.c
 *		log_records and to_lsn.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/report.h"
#include "control/arguments.h"
#include "source/log_tail.h"
#include "state/store.h"

PG_FUNCTION_INFO_V1(sqlcapture_log_records);
PG_FUNCTION_INFO_V1(sqlcapture_to_lsn);

static Datum
name_or_number(const char *name, const char *prefix, int number)
{
	return CStringGetTextDatum(name != NULL ? name : psprintf("%s_%d", prefix, number));
}

static void
put_record(ReturnSetInfo *result, const LogRecord *record)
{
	Lsn previous = record_previous_lsn(record);
	Fault ignored;
	bool is_on_row = record_changes_row(record) && record_check(record, &ignored) &&
					 (record_is_on_data_row(record) || record_is_on_lob(record));
	Datum values[8] = {
		lsn_to_datum(record->lsn),
		name_or_number(log_operation_name(record->operation), "LOP", record->operation),
		name_or_number(log_context_name(record->context), "LCX", record->context),
		Int64GetDatum((int64) record->transaction),
		lsn_to_datum(previous),
		BoolGetDatum((record->flags & RECORD_COMPENSATION) != 0),
	};
	bool nulls[8] = {[4] = !lsn_is_set(previous), [6] = !is_on_row, [7] = !is_on_row};

	if (is_on_row)
	{
		RowId id = record_row_id(record);

		values[6] = Int64GetDatum((int64) record_partition(record));
		values[7] = CStringGetTextDatum(psprintf(ROW_ID_FORMAT, ROW_ID_ARGS(id)));
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
sqlcapture_log_records(PG_FUNCTION_ARGS)
{
	const char *server = optional_text(fcinfo, 1);
	LogTail *tail = log_tail_open(server != NULL ? server_options(server, GetUserId()) : NULL,
								  required_text(fcinfo, 0, "path"));
	MemoryContext per_block =
		AllocSetContextCreate(CurrentMemoryContext, "sqlcapture block", ALLOCSET_DEFAULT_SIZES);
	Lsn oldest = log_tail_oldest(tail);
	LogBlock block;

	InitMaterializedSRF(fcinfo, 0);
	log_cursor_seek(&tail->cursor, oldest);
	while (lsn_is_set(oldest) && log_tail_read(tail, &block))
	{
		MemoryContext previous = MemoryContextSwitchTo(per_block);

		for (int slot = 1; slot <= block.record_count; slot++)
		{
			LogRecord record;

			log_block_record(&block, slot, &record);
			put_record((ReturnSetInfo *) fcinfo->resultinfo, &record);
		}
		MemoryContextSwitchTo(previous);
		MemoryContextReset(per_block);
	}
	return (Datum) 0;
}

Datum
sqlcapture_to_lsn(PG_FUNCTION_ARGS)
{
	char *spelling = text_to_cstring(PG_GETARG_TEXT_PP(0));
	Lsn lsn;

	if (!lsn_parse(spelling, &lsn))
		ereport(ERROR, (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
						errmsg("invalid LSN \"%s\"", spelling),
						errhint("An LSN is three hex numbers, such as 00000024:00000187:0003.")));
	PG_RETURN_DATUM(lsn_to_datum(lsn));
}
