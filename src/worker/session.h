/*
 * session.h
 *		A background process that works for one pipeline: its connection, and its failures.
 */
#ifndef SQLCAPTURE_SESSION_H
#define SQLCAPTURE_SESSION_H

#include "source/source.h"

/*
 * Connects to my_slot's database, becomes the pipeline's owner and reads the stream.  Returns with
 * a batch open, or NULL if the pipeline is not started or does not exist.
 */
extern Source *session_open(Stream *stream);

/*
 * Runs the work.  An error is logged and then, by its kind, noted for a retry, or recorded as the
 * quarantine of the table in hand or the halt of the pipeline.  The process must end afterwards.
 */
extern void session_run(void (*work)(void));

/* The two parts of session_open that a process without a slot needs. */
extern void session_connect(Oid database);
extern void session_become_owner(const Pipeline *pipeline);

#endif
