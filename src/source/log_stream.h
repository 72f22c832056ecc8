/*
 * log_stream.h
 *		Feeds a log file to the capture, and keeps the position with it.
 */
#ifndef SQLCAPTURE_LOG_STREAM_H
#define SQLCAPTURE_LOG_STREAM_H

#include "capture/capture.h"
#include "source/log_tail.h"

typedef struct LogStream
{
	LogTail *tail;
	Capture *capture;
	Position *position;
	Lsn saved_read;
	TimestampTz saved_at;
	TimestampTz confirmed_at; /* when the tail was last seen to be the end; 0 if never */
	bool at_tail;
} LogStream;

/* The position must have a restart LSN. */
extern LogStream *log_stream_create(LogTail *tail, Capture *capture);

/* Applies and commits one batch's worth of log.  True if that reached the tail. */
extern bool log_stream_advance(LogStream *stream);

/* At the tail: whether it is the end of the log.  Unless thorough, is only checked now and then. */
extern bool log_stream_confirm(LogStream *stream, bool thorough);

#endif
