/*
 * change.h
 *		Changing a pipeline while its workers may be running.
 */
#ifndef SQLCAPTURE_CHANGE_H
#define SQLCAPTURE_CHANGE_H

#include "fmgr.h"

#include "state/pipeline.h"

/* Checks that the caller may change the named pipeline, and keeps its workers out until commit. */
extern Pipeline *begin_change(FunctionCallInfo fcinfo, const char *function);

/* Makes sure that a worker can be started at commit. */
extern void reserve_worker(const Pipeline *pipeline);

extern bool is_being_changed_here(int32 pipeline_id);

#endif
