/*
 * finding_rows.c
 *		Findings as the rows of a function.
 */
#include "postgres.h"

#include "control/finding_rows.h"

#include "utils/builtins.h"

#include "common/report.h"

#define OK_COLUMN 3

void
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
