/*
 * live_checks.h
 *		What reading the log of a live server requires of that server, its login and its tables.
 */
#ifndef SQLCAPTURE_LIVE_CHECKS_H
#define SQLCAPTURE_LIVE_CHECKS_H

#include "common/findings.h"
#include "tds/remote.h"

/* These two run inside a transaction, and add a finding for each requirement, met or not. */
extern void live_check_server(TdsConnection *connection, const ServerOptions *options,
							  List **findings);

/* Permissions, masks, row filters and keys.  The TableDefs need no layout. */
extern void live_check_tables(TdsConnection *connection, List *table_defs, List **findings);

/* Raises posture-changed or encryption-enabled if the log can no longer be trusted. */
extern void live_check_posture(const RemoteDatabase *database);

#endif
