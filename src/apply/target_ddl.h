/*
 * target_ddl.h
 *		Creating, altering and emptying target tables.
 */
#ifndef SQLCAPTURE_TARGET_DDL_H
#define SQLCAPTURE_TARGET_DDL_H

#include "apply/target_plan.h"

/* Carries out a plan without a defect: creates the table, or adopts the one that is there. */
extern void target_establish(const Pipeline *pipeline, TrackedTable *table, const TargetPlan *plan);

/* Empties the target, and if it is ours gives it the table's present columns. */
extern void target_reset(const Pipeline *pipeline, const TrackedTable *table);

extern void target_empty(const TrackedTable *table);

/* Adds the row key's index, unless there is one. */
extern void target_add_key(const TrackedTable *table);

#endif
