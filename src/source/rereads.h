/*
 * rereads.h
 *		Reads queued addresses again, and replaces their target rows with what the source has now.
 */
#ifndef SQLCAPTURE_REREADS_H
#define SQLCAPTURE_REREADS_H

#include "capture/live_table.h"
#include "source/live_mode.h"

/* Does one round for the table, if one is due, and commits it.  Returns whether it did. */
extern bool reread_round(TdsConnection *connection, ChangeFeed *feed, LiveTable *live);

#endif
