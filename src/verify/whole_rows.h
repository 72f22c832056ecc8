/*
 * whole_rows.h
 *		Comparing a table that has no usable key, as two bags of rows.
 */
#ifndef SQLCAPTURE_WHOLE_ROWS_H
#define SQLCAPTURE_WHOLE_ROWS_H

#include "verify/rows.h"

/* One look at the whole table. */
extern void look_at_whole_rows(Comparison *comparison, int look,
							   void (*rest)(const Comparison *comparison));

#endif
