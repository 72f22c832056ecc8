/*
 * backup_choice.h
 *		Which sets of some backup files make up a database, and where all their stripes are.
 */
#ifndef SQLCAPTURE_BACKUP_CHOICE_H
#define SQLCAPTURE_BACKUP_CHOICE_H

#include "nodes/pg_list.h"

#include "common/options.h"
#include "format/backup_pages.h"

typedef struct ChosenSet
{
	BackupStripe *stripes; /* all of them, in order; NULL if there is no such set */
	int with_log;		   /* the stripe that holds the log, from 0 */
	const char **file_names;
} ChosenSet;

typedef struct BackupChoice
{
	ChosenSet full;
	ChosenSet differential;
} BackupChoice;

/*
 * Takes the latest full or differential backup in these SourceFiles, and a differential's full one.
 * A stripe that is not among them is looked for beside one that is.
 */
extern BackupChoice backup_choose(const ServerOptions *options, List *files);

#endif
