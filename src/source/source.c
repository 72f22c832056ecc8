/*
 * source.c
 *		Picks the source for a server and a mode.
 */
#include "postgres.h"

#include "common/byte_map.h"
#include "source/file_source.h"
#include "source/live_source.h"
#include "source/log_mode.h"

static void
check_mode(const char *mode)
{
	static const char *const planned[] = {"backup", "polling", "cdc", "change_tracking"};

	if (strcmp(mode, "auto") == 0 || strcmp(mode, "log") == 0)
		return;
	for (size_t i = 0; i < lengthof(planned); i++)
	{
		if (strcmp(mode, planned[i]) == 0)
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("mode \"%s\" is not supported by this version", mode),
							errhint("Use mode \"log\".")));
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid mode \"%s\"", mode),
					errhint("Valid modes are \"auto\" and \"log\".")));
}

Source *
source_open(const ServerOptions *options, const char *mode)
{
	Source *source;

	check_mode(mode);
	if (options->backup_path != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("this version does not read backups"),
						errhint("Drop option \"backup_path\" from server \"%s\".", options->name)));
	if (options->host == NULL && options->data_file == NULL)
		ereport(ERROR, (errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
						errmsg("server \"%s\" has neither a host nor a data_file", options->name),
						errhint("Add one with ALTER SERVER ... OPTIONS (ADD ...).")));

	source = options->host != NULL ? live_source_create(&log_mode) : file_source_create();
	source->options = options;
	source->context = CurrentMemoryContext;
	return source;
}

static Bytes
full_name(const TableDef *def)
{
	StringInfoData name;

	initStringInfo(&name);
	appendStringInfo(&name, "%s%c%s", def->schema, '\0', def->name);
	return bytes_of(&name);
}

ByteMap *
index_table_defs(List *defs)
{
	ByteMap *index = byte_map_create(CurrentMemoryContext, list_length(defs) + 1, NULL);
	ListCell *cell;

	foreach(cell, defs)
		byte_map_put(index, full_name(lfirst(cell)), lfirst(cell));
	return index;
}

TableDef *
find_table_def(ByteMap *index, const TableDef *named)
{
	return byte_map_get(index, full_name(named));
}
