/*
 * inspect.h
 *		What resolving a path asks of Linux.
 */
#ifndef SQLCAPTURE_BROKER_LINUX_INSPECT_H
#define SQLCAPTURE_BROKER_LINUX_INSPECT_H

#include "broker/server/platform.h"

/* Describes a file without opening it.  link is set to a symbolic link's text, or else to "". */
extern int inspect_location(Location location, BrokerFileInfo *info, char link[PATH_SIZE]);

#endif
