/*
 * files.h
 *		A source's file: on the broker's host if the server has a broker, else on ours.
 */
#ifndef SQLCAPTURE_FILES_H
#define SQLCAPTURE_FILES_H

#include "common/options.h"
#include "format/bytes.h"

typedef struct SourceFile SourceFile;
struct SourceFile
{
	ByteSource bytes;

	/* Sleeps until the bytes at an offset differ from those seen, or the latch is set. */
	void (*wait)(SourceFile *file, uint64 offset, Bytes seen, long timeout_ms);
};

/* Options may be NULL, for a local file.  It is closed with the current memory context. */
extern SourceFile *source_file_open(const ServerOptions *options, const char *path);

#endif
