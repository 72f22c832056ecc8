/*
 * cdc_changes.c
 *		How far the capture job has come, and the rows of change tables.
 *
 * The tables are read directly.  The functions over them leave out __$command_id, which orders a
 * transaction, and read without locks.  LSNs go as parameters, so that polling reuses its plans.
 */
#include "postgres.h"

#include "port/pg_bswap.h"

#include "common/report.h"
#include "tds/cdc.h"
#include "tds/cdc_results.h"
#include "tds/statements.h"

/* The optimizer's time grows faster than the number of tables in a query. */
#define INSTANCES_PER_QUERY 256

/* clang-format off */

#define IN_WINDOW "WHERE [__$start_lsn] > @after AND [__$start_lsn] <= @through"

enum { SCAN_SESSION, SCAN_EMPTY, SCAN_ERRORS, SCAN_IDLE, SCAN_COLUMNS };

#define READ_SCAN \
	"DECLARE @session int, @empty int, @errors int, @idle int; " \
	"SELECT TOP (1) @session = session_id, @empty = empty_scan_count, @errors = error_count, " \
	"@idle = DATEDIFF(second, end_time, GETDATE()) FROM sys.dm_cdc_log_scan_sessions " \
	"WHERE session_id > 0 ORDER BY session_id DESC; " \
	"SELECT @session, @empty, @errors, @idle"

enum { PROGRESS_LOG_END = SCAN_COLUMNS, PROGRESS_WINDOW_END, PROGRESS_COMMITS, PROGRESS_COLUMNS };

static const char statement_progress[] =
	"DECLARE @end nvarchar(24); SELECT @end = log_end_lsn FROM sys.dm_db_log_stats(DB_ID()); "
	READ_SCAN ", @end, MAX(w.start_lsn), COUNT(*) FROM (SELECT TOP (@commits) start_lsn "
	"FROM cdc.lsn_time_mapping WHERE start_lsn > @after ORDER BY start_lsn) AS w";

enum { ROW_COMMIT, ROW_COMMAND, ROW_SEQUENCE, ROW_OPERATION, ROW_MASK, ROW_VALUES };

/* clang-format on */

struct CdcChanges
{
	Result result;
	const TableDef *table;
	int *positions; /* by TableDef.columns; 0 if it was not asked for */
	StringInfoData *scratch;
	CdcRow row;
};

static Bytes
binary_at(Result result, int column)
{
	SourceValue value;

	(void) tds_value(result, column, &(ColumnType){.id = SQL_VARBINARY}, NULL, &value);
	return value.bytes;
}

static const uint8_t *
lsn_bytes_at(Result result, int column)
{
	Bytes lsn = binary_at(result, column);

	if (lsn.data == NULL || lsn.length != LSN_SIZE)
		tds_unexpected("something else in place of a binary LSN");
	return lsn.data;
}

Lsn
cdc_commit_of(const uint8_t *order)
{
	uint32 words[2];

	memcpy(words, order, sizeof(words));
	return (Lsn){pg_ntoh32(words[0]), pg_ntoh32(words[1]), (uint16) (order[8] << 8 | order[9])};
}

Lsn
cdc_lsn_at(Result result, int column)
{
	return tds_is_null(result, column) ? NO_LSN : cdc_commit_of(lsn_bytes_at(result, column));
}

static char *
lsn_constant(Lsn lsn)
{
	return psprintf("0x%08X%08X%04X", LSN_ARGS(lsn));
}

static Result
query_window(TdsConnection *connection, const char *query, int columns, Lsn after, Lsn through)
{
	return tds_query(connection,
					 psprintf("EXEC sys.sp_executesql %s, "
							  "N'@after binary(10), @through binary(10)', %s, %s",
							  tsql_string(query), lsn_constant(after), lsn_constant(through)),
					 columns, WAIT_BRIEFLY);
}

static char *
change_table(const char *instance)
{
	return psprintf("cdc.%s", tsql_name(psprintf("%s_CT", instance)));
}

static CdcScan
read_scan(Result result)
{
	int64 session = tds_integer(result, SCAN_SESSION);

	return (CdcScan){.session = session,
					 .empty_scans = tds_integer(result, SCAN_EMPTY),
					 .is_active = session > 0 && tds_is_null(result, SCAN_IDLE),
					 .has_failed = tds_integer(result, SCAN_ERRORS) > 0,
					 .idle_seconds = tds_integer(result, SCAN_IDLE)};
}

CdcScan
cdc_latest_scan(TdsConnection *connection)
{
	Result result = cdc_one_row(connection, READ_SCAN, SCAN_COLUMNS);
	CdcScan scan = read_scan(result);

	cdc_drain(result);
	return scan;
}

CdcProgress
cdc_progress(TdsConnection *connection, Lsn after, int commits)
{
	Result result = cdc_one_row(
		connection,
		psprintf("EXEC sys.sp_executesql %s, N'@after binary(10), @commits int', %s, %d",
				 tsql_string(statement_progress), lsn_constant(after), commits),
		PROGRESS_COLUMNS);
	CdcProgress progress = {.scan = read_scan(result),
							.window_end = cdc_lsn_at(result, PROGRESS_WINDOW_END),
							.has_more = tds_integer(result, PROGRESS_COMMITS) == commits};
	char *log_end = tds_text(result, PROGRESS_LOG_END);

	cdc_drain(result);
	if (log_end == NULL || !lsn_parse(log_end, &progress.log_end))
		raise_problem(FAULT_SOURCE_BUSY, "the source no longer says where its log ends");
	return progress;
}

bool *
cdc_busy_instances(TdsConnection *connection, List *names, Lsn after, Lsn through)
{
	int count = list_length(names);
	bool *busy = palloc0(sizeof(bool) * count);
	StringInfoData query;

	initStringInfo(&query);
	for (int first = 0; first < count; first += INSTANCES_PER_QUERY)
	{
		Result result;

		resetStringInfo(&query);
		for (int i = first; i < Min(first + INSTANCES_PER_QUERY, count); i++)
			appendStringInfo(&query, "%sSELECT %d WHERE EXISTS (SELECT 1 FROM %s " IN_WINDOW ")",
							 i > first ? " UNION ALL " : "", i, change_table(list_nth(names, i)));
		result = query_window(connection, query.data, 1, after, through);
		while (tds_next_row(result))
		{
			int64 i = tds_integer(result, 0);

			if (i < 0 || i >= count)
				tds_unexpected("a capture instance that was not asked about");
			busy[i] = true;
		}
	}
	return busy;
}

/* The order of a mask's bytes is not documented, but this function is. */
bool
cdc_mask_is_big_endian(TdsConnection *connection)
{
	Result result = cdc_one_row(connection, "SELECT sys.fn_cdc_is_bit_set(1, 0x0001)", 1);
	bool is_big_endian = tds_integer(result, 0) != 0;

	cdc_drain(result);
	return is_big_endian;
}

CdcChanges *
cdc_changes_begin(TdsConnection *connection, const TableDef *table, const char *instance,
				  const int *ordinals, Lsn after, Lsn through)
{
	CdcChanges *changes = palloc0(sizeof(CdcChanges));
	int position = ROW_VALUES;
	StringInfoData query;

	changes->table = table;
	changes->positions = palloc0(sizeof(int) * table->column_count);
	changes->scratch = palloc(sizeof(StringInfoData) * table->column_count);
	changes->row.values = palloc0(sizeof(SourceValue) * table->column_count);
	initStringInfo(&query);
	appendStringInfoString(&query, "SELECT [__$start_lsn], [__$command_id], [__$seqval], "
								   "[__$operation], [__$update_mask]");
	for (int i = 0; i < table->column_count; i++)
	{
		const SourceColumn *column = &table->columns[i];

		if (ordinals[i] == 0)
			continue;
		appendStringInfoString(&query, ", ");
		select_value(&query, tsql_name(column->name), &column->type);
		initStringInfo(&changes->scratch[i]);
		changes->positions[i] = position;
		position += column->type.id == SQL_VARIANT ? VARIANT_COLUMNS : 1;
	}
	appendStringInfo(&query, " FROM %s " IN_WINDOW, change_table(instance));
	changes->result = query_window(connection, query.data, position, after, through);
	return changes;
}

static void
read_values(CdcChanges *changes)
{
	for (int i = 0; i < changes->table->column_count; i++)
	{
		const SourceColumn *column = &changes->table->columns[i];
		int position = changes->positions[i];

		if (position > 0 && !(tds_column_matches(changes->result, position, &column->type) &&
							  tds_value(changes->result, position, &column->type,
										&changes->scratch[i], &changes->row.values[i])))
			raise_problem(FAULT_SCHEMA_CHANGE,
						  "column \"%s\" of %s.%s has another type in its change table now",
						  column->name, changes->table->schema, changes->table->name);
	}
}

const CdcRow *
cdc_changes_next(CdcChanges *changes)
{
	Result result = changes->result;
	CdcRow *row = &changes->row;
	uint32 command;
	int64 operation;

	if (!tds_next_row(result))
		return NULL;
	command = pg_hton32((uint32) tds_integer(result, ROW_COMMAND));
	memcpy(row->order, lsn_bytes_at(result, ROW_COMMIT), LSN_SIZE);
	memcpy(row->order + LSN_SIZE, &command, sizeof(command));
	memcpy(row->order + LSN_SIZE + sizeof(command), lsn_bytes_at(result, ROW_SEQUENCE), LSN_SIZE);

	operation = tds_integer(result, ROW_OPERATION);
	if (operation < CDC_DELETE || operation > CDC_AFTER_UPDATE)
		raise_problem(FAULT_ROW_MALFORMED, "a change row has the unknown operation %lld",
					  (long long) operation);
	row->operation = (CdcOperation) operation;
	row->mask = binary_at(result, ROW_MASK);
	read_values(changes);
	return row;
}
