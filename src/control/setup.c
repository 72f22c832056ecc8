/*
 * setup.c
 *		The function setup_script.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "common/report.h"
#include "control/arguments.h"
#include "source/live_setup.h"

PG_FUNCTION_INFO_V1(sqlcapture_setup_script);

static LiveSource *
open_live_source(const char *server, const char *mode)
{
	const ServerOptions *options = server_options(server, GetUserId());

	if (strcmp(mode, "auto") == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a set-up is for one mode, and \"auto\" is none"),
						errhint("sqlcapture.readiness(server) shows what each mode lacks.")));
	if (options->host == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				 errmsg("server \"%s\" has no host, so there is nothing to set up", server)));
	return (LiveSource *) source_open(options, mode);
}

Datum
sqlcapture_setup_script(PG_FUNCTION_ARGS)
{
	const char *server = required_text(fcinfo, 0, "server");
	LiveSource *source = open_live_source(server, keyword(fcinfo, 1, "mode"));
	SetupScript *script = live_setup(source, table_patterns(fcinfo, 2));
	Datum values[] = {CStringGetTextDatum(printable_text(setup_text(script))),
					  CStringGetTextDatum(printable_text(setup_undo_text(script)))};
	bool nulls[lengthof(values)] = {false};
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(descriptor, values, nulls)));
}
