/*
 * row_filter.h
 *		A user's condition on which rows of a table its target holds.
 */
#ifndef SQLCAPTURE_ROW_FILTER_H
#define SQLCAPTURE_ROW_FILTER_H

#include "apply/leaf.h"

typedef struct RowFilter RowFilter;

/*
 * Checks a filter as the current user typed it, and returns it in a form that means the same under
 * any settings.  The relation gives the columns' types; with InvalidOid they are those that a new
 * target would have.
 */
extern char *row_filter_normalize(const char *filter, const TrackedTable *table, Oid relation);

/* Of a table that has a filter.  Lives in the current memory context; the root must be entered. */
extern RowFilter *row_filter_create(Leaf *root);

/* Runs as the root's owner.  Unchanged values come from the old_row of the other leaf. */
extern bool row_filter_passes(RowFilter *filter, const TargetRow *row, Leaf *old);

#endif
