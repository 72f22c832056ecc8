/*
 * handler.c
 *		The foreign data wrapper's entry point.  Foreign tables are read-only.
 */
#include "postgres.h"

#include "fdw/fdw.h"

PG_FUNCTION_INFO_V1(sqlcapture_fdw_handler);

Datum
sqlcapture_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	fdw_add_planner(routine);
	fdw_add_executor(routine);
	fdw_add_analyzer(routine);
	routine->ImportForeignSchema = fdw_import_schema;
	PG_RETURN_POINTER(routine);
}
