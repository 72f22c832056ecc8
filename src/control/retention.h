/*
 * retention.h
 *		The warning, at start and pause, that the source may not keep what is yet to be read.
 */
#ifndef SQLCAPTURE_RETENTION_H
#define SQLCAPTURE_RETENTION_H

#include "state/pipeline.h"

extern void warn_of_retention(const Pipeline *pipeline);

#endif
