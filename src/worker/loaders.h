/*
 * loaders.h
 *		The processes that load a pipeline's tables while its worker streams.
 */
#ifndef SQLCAPTURE_LOADERS_H
#define SQLCAPTURE_LOADERS_H

#include "source/source.h"

/*
 * Keeps loaders running while the source needs them.  If no process is to be had, loads one chunk
 * itself and returns true.
 */
extern bool loaders_tend(Source *source, Stream *stream);

extern void loaders_stop(void);

extern PGDLLEXPORT void sqlcapture_loader_main(Datum slot_number);

#endif
