/*
 * fresh_copy.h
 *		A second table that takes a load, so that the target's readers keep its old rows meanwhile.
 */
#ifndef SQLCAPTURE_FRESH_COPY_H
#define SQLCAPTURE_FRESH_COPY_H

#include "state/tables.h"

/* From now on the table's rows are loaded into the copy.  It must have a row key. */
extern void fresh_copy_create(TrackedTable *table);

/* Makes the target equal to the copy, touching only rows that differ, and drops the copy. */
extern void fresh_copy_merge(TrackedTable *table);

#endif
