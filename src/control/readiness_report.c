/*
 * readiness_report.c
 *		The function readiness: the findings of one mode, or of all side by side.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "common/report.h"
#include "control/arguments.h"
#include "control/mode_choice.h"

PG_FUNCTION_INFO_V1(sqlcapture_readiness);

#define OK_COLUMN 3

/* A finding that does not count is about a mode that was not chosen. */
static void
put_finding(ReturnSetInfo *result, const char *mode, const Finding *finding, bool counts)
{
	static const char *const severities[] = {"info", "warning", "error"};
	const TableDef *table = finding->table;
	const char *texts[] = {finding->requirement,
						   table != NULL ? table->schema : NULL,
						   table != NULL ? table->name : NULL,
						   NULL,
						   severities[counts ? finding->severity : SEVERITY_OK],
						   finding->detail,
						   finding->fix,
						   mode};
	Datum values[lengthof(texts)];
	bool nulls[lengthof(texts)];

	for (size_t i = 0; i < lengthof(texts); i++)
	{
		nulls[i] = texts[i] == NULL;
		values[i] = nulls[i] ? (Datum) 0 : CStringGetTextDatum(printable_text(texts[i]));
	}
	nulls[OK_COLUMN] = false;
	values[OK_COLUMN] = BoolGetDatum(finding->severity == SEVERITY_OK);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
sqlcapture_readiness(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ModeChoice choice = choose_mode(pipeline_from_arguments(fcinfo, 0), true);
	ListCell *candidate;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (choice.reason != NULL)
	{
		Finding chosen = {
			.requirement = "mode",
			.detail = psprintf("Mode %s would be taken. %s", choice.chosen->mode, choice.reason)};

		put_finding(result, choice.chosen->mode, &chosen, true);
	}
	foreach(candidate, choice.weighed)
	{
		const Readiness *readiness = lfirst(candidate);

		foreach(cell, readiness->findings)
			put_finding(result, readiness->mode, lfirst(cell),
						choice.chosen == NULL || choice.chosen == readiness);
	}
	return (Datum) 0;
}
