/*
 * catalog_watch.h
 *		What changes of the system tables mean for the tables that we follow.
 */
#ifndef SQLCAPTURE_CATALOG_WATCH_H
#define SQLCAPTURE_CATALOG_WATCH_H

#include "capture/capture.h"

extern bool catalog_watch_wants(const LogRecord *record);
extern void catalog_watch_apply(Capture *capture, const LogRecord *record);

#endif
