/*
 * retention.h
 *		The warning, at start and pause, that the source may not keep what a pipeline has yet to
 *read.
 */
#ifndef SQLCAPTURE_RETENTION_H
#define SQLCAPTURE_RETENTION_H

#include "state/pipeline.h"

extern void warn_of_retention(const Pipeline *pipeline);

#endif
