/*
 * survey.h
 *		Deciding what becomes of each of a source's indexes, constraints and other objects.
 */
#ifndef SQLCAPTURE_SURVEY_H
#define SQLCAPTURE_SURVEY_H

#include "common/options.h"
#include "migrate/items.h"
#include "tds/connection.h"

/* Returns SchemaItems.  An index that an earlier survey had built stays built. */
extern List *survey_source(TdsConnection *connection, const ServerOptions *options,
						   const Pipeline *pipeline);

#endif
