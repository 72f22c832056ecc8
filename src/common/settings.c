/*
 * settings.c
 *		Configuration parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/guc.h"

#include "common/settings.h"

int setting_max_pipelines = 64;
int setting_transaction_memory_kb = 64 * 1024;
int setting_damage_grace_ms = 3000;
int setting_source_timeout_ms = 60000;
bool setting_synchronous_commit = true;

static void
define_integer(const char *name, const char *description, int *variable, int least, int most,
			   GucContext context, int flags)
{
	DefineCustomIntVariable(name, description, NULL, variable, *variable, least, most, context,
							flags, NULL, NULL, NULL);
}

void
settings_define(void)
{
	if (process_shared_preload_libraries_in_progress)
		define_integer("sqlcapture.max_pipelines", "Pipelines that can run at once in the cluster.",
					   &setting_max_pipelines, 1, 10000, PGC_POSTMASTER, 0);

	define_integer("sqlcapture.transaction_memory",
				   "Memory of a pipeline for open source transactions, before they spill to disk.",
				   &setting_transaction_memory_kb, 64, MAX_KILOBYTES, PGC_SIGHUP, GUC_UNIT_KB);
	define_integer("sqlcapture.damage_grace",
				   "How long a log block may stay bad while later log exists.",
				   &setting_damage_grace_ms, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS);
	define_integer("sqlcapture.source_timeout", "How long a source or a broker may stay silent.",
				   &setting_source_timeout_ms, 1000, INT_MAX, PGC_USERSET, GUC_UNIT_MS);
	DefineCustomBoolVariable("sqlcapture.synchronous_commit",
							 "Whether each batch of changes waits for its flush to disk.", NULL,
							 &setting_synchronous_commit, true, PGC_SIGHUP, 0, NULL, NULL, NULL);

	if (process_shared_preload_libraries_in_progress)
		MarkGUCPrefixReserved("sqlcapture");
}
