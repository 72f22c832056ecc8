/*
 * session.h
 *		A background process that works for one pipeline: its connection, and its failures.
 */
#ifndef SQLCAPTURE_SESSION_H
#define SQLCAPTURE_SESSION_H

#include "state/pipeline.h"

/*
 * Connects to my_slot's database and becomes the pipeline's owner.  Returns with a batch open, or
 * NULL if the pipeline is not started or does not exist.
 */
extern Pipeline *session_open(void);

/*
 * Runs the work.  An error is logged and then, by its kind, noted for a retry, or recorded as the
 * quarantine of the table in hand or the halt of the pipeline.  The process must end afterwards.
 */
extern void session_run(void (*work)(void));

#endif
