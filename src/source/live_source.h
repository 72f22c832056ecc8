/*
 * live_source.h
 *		Mode "log" on a running server: changes from its log file, and rows from its queries.
 */
#ifndef SQLCAPTURE_LIVE_SOURCE_H
#define SQLCAPTURE_LIVE_SOURCE_H

#include "source/source.h"

extern Source *live_source_create(void);

#endif
