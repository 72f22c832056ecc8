/*
 * discovery.h
 *		New tables of the source that match a pipeline's patterns.
 */
#ifndef SQLCAPTURE_DISCOVERY_H
#define SQLCAPTURE_DISCOVERY_H

#include "source/source.h"

/* Adds them to the stored pipeline, and returns whether there were any.  Commits its own batch. */
extern bool discover_tables(Source *source, Stream *stream);

#endif
