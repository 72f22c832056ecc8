/*
 * indexes.h
 *		Building secondary indexes while the stream runs, and making them unique later.
 */
#ifndef SQLCAPTURE_INDEXES_H
#define SQLCAPTURE_INDEXES_H

#include "migrate/items.h"

/* For a background process, within a step.  An index that PostgreSQL refuses gets a reason. */
extern void indexes_build(const Pipeline *pipeline);

/* Reads no row: the source has kept the values unique, and the target must equal it now. */
extern void index_make_unique(const TrackedTable *table, const char *name);

#endif
