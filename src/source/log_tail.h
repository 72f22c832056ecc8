/*
 * log_tail.h
 *		A log file that may be growing: its blocks, and whether where they stop is really its end.
 */
#ifndef SQLCAPTURE_LOG_TAIL_H
#define SQLCAPTURE_LOG_TAIL_H

#include "datatype/timestamp.h"

#include "format/log_cursor.h"
#include "source/files.h"

typedef struct LogTail
{
	SourceFile *file;
	LogCursor cursor;

	/* Something seems wrong where the cursor stands.  A writer may yet put it right. */
	Fault suspicion;
	TimestampTz suspected_since; /* 0 if all is well */
} LogTail;

/* Lives in the current memory context. */
extern LogTail *log_tail_open(const ServerOptions *options, const char *path);

/* The first block of the oldest log in the file; NO_LSN if it holds no block yet. */
extern Lsn log_tail_oldest(LogTail *tail);

/* False if there is no next block for now.  Raises nothing: a fault becomes the suspicion. */
extern bool log_tail_next(LogTail *tail, LogBlock *block);

/*
 * After log_tail_next has said no: true if this is the end of the log.  False means look again
 * shortly; what stays wrong for sqlcapture.damage_grace is raised.
 */
extern bool log_tail_confirm(LogTail *tail, bool thorough);

/* For a log that is not expected to grow: the next block, or false at its confirmed end. */
extern bool log_tail_read(LogTail *tail, LogBlock *block);

extern void log_tail_wait(LogTail *tail, long timeout_ms);

#endif
