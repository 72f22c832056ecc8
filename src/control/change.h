/*
 * change.h
 *		Changing a pipeline while its workers may be running.
 */
#ifndef SQLCAPTURE_CHANGE_H
#define SQLCAPTURE_CHANGE_H

#include "fmgr.h"

#include "state/pipeline.h"

/* Only checks that the caller may change the named pipeline: for slow work before begin_change. */
extern Pipeline *owned_pipeline(FunctionCallInfo fcinfo, const char *function);

/* Records the call, with its arguments, as an event. */
extern void record_call(FunctionCallInfo fcinfo, const Pipeline *pipeline);

/*
 * Checks that the caller may change the named pipeline, keeps its workers out until commit, and
 * records the call.
 */
extern Pipeline *begin_change(FunctionCallInfo fcinfo, const char *function);

/* The same, for what is still allowed after a cutover: to start, pause and drop. */
extern Pipeline *begin_change_of_intent(FunctionCallInfo fcinfo, const char *function);
extern void refuse_after_cutover(const Pipeline *pipeline, const char *function);

/* Makes sure that a worker can be started at commit. */
extern void reserve_worker(const Pipeline *pipeline);

extern bool is_being_changed_here(int32 pipeline_id);

#endif
