/*
 * live_source.h
 *		A running server, in any mode: its connection, its tables and their load.
 */
#ifndef SQLCAPTURE_LIVE_SOURCE_H
#define SQLCAPTURE_LIVE_SOURCE_H

#include "source/live_mode.h"

extern Source *live_source_create(const LiveMode *mode);

#endif
