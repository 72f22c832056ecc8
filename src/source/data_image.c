/*
 * data_image.c
 *		A database as of one moment, in the files that data_file names: opening, describing,
 *loading.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "apply/target.h"
#include "apply/target_ddl.h"
#include "capture/row_images.h"
#include "common/report.h"
#include "source/data_image.h"
#include "source/files.h"
#include "state/shared.h"

#define ROWS_PER_REPORT 4096

DataImage *
data_image_open(const ServerOptions *options, const char *paths, MemoryContext context)
{
	MemoryContext previous = MemoryContextSwitchTo(context);
	DataImage *image = palloc0(sizeof(DataImage));
	Fault fault;

	image->context = context;
	image->file = data_file_open(&source_file_open(options, paths)->bytes, palloc0, &fault);
	if (image->file == NULL)
		raise_fault(&fault);
	image->start = image->restart = image->file->checkpoint;
	MemoryContextSwitchTo(previous);
	return image;
}

char *
data_image_summary(const DataImage *image)
{
	const DataFile *file = image->file;

	return psprintf("\"%s\" has database version %d and its checkpoint at " LSN_FORMAT, file->name,
					file->version, LSN_ARGS(file->checkpoint));
}

static const char *
server_text(const char *utf8)
{
	return utf8 == NULL ? NULL : pg_any_to_server(utf8, (int) strlen(utf8), PG_UTF8);
}

List *
data_image_tables(DataImage *image)
{
	MemoryContext previous = MemoryContextSwitchTo(image->context);
	Fault fault;

	if (image->catalog.tables == NULL &&
		!catalog_read(image->file, palloc0, &image->catalog, &fault))
		raise_fault(&fault);
	for (int i = list_length(image->defs); i < image->catalog.table_count; i++)
	{
		TableDef *def = &image->catalog.tables[i];

		def->schema = server_text(def->schema);
		def->name = server_text(def->name);
		def->refusal = server_text(def->refusal);
		def->left_out = server_text(def->left_out);
		for (int c = 0; c < def->column_count; c++)
			def->columns[c].name = server_text(def->columns[c].name);
		image->defs = lappend(image->defs, def);
	}
	MemoryContextSwitchTo(previous);
	return image->defs;
}

typedef struct TableLoad
{
	DataFile *file;
	FollowedPartition *partition;
	bool keep_images;
	MemoryContext per_row;
	int64 rows;
} TableLoad;

static bool
load_row(void *arg, const SourcePage *page, RowId id, const Row *row, Fault *fault)
{
	TableLoad *load = arg;
	MemoryContext previous = MemoryContextSwitchTo(load->per_row);

	CHECK_FOR_INTERRUPTS();
	row_images_load(load->partition, load->file, id, row, load->keep_images);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(load->per_row);
	if (row->kind != ROW_STUB && ++load->rows % ROWS_PER_REPORT == 0 && my_slot != NULL)
		slot_report_loading(load->partition->owner->table->id, load->rows);
	return true;
}

int64
data_image_load(DataImage *image, FollowedTable *followed, const TableDef *in_file,
				bool keep_images)
{
	TrackedTable *table = followed->table;
	TableLoad load = {.file = image->file, .keep_images = keep_images};
	Fault fault;

	if (in_file == NULL || lsn_compare(image->start, table->start_lsn) != 0)
		raise_problem(FAULT_FILE_NOT_AT_REST, "\"%s\" has changed since the load began",
					  image->file->name);

	load.per_row =
		AllocSetContextCreate(CurrentMemoryContext, "sqlcapture row", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < table->def.partition_count; i++)
	{
		const PartitionDef *partition = &in_file->partitions[i];

		load.partition = &followed->partitions[i];
		if (!data_file_scan(image->file, partition->units[UNIT_IN_ROW], partition->first_iam, true,
							load_row, &load, &fault))
			raise_fault(&fault);
	}
	MemoryContextDelete(load.per_row);
	target_close(table);
	target_add_key(table);
	return load.rows;
}
