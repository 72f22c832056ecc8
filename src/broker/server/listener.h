/*
 * listener.h
 *		Accepting connections, within limits.
 */
#ifndef SQLCAPTURE_BROKER_LISTENER_H
#define SQLCAPTURE_BROKER_LISTENER_H

#include "broker/server/session.h"

/* Serves until the process is told to stop.  Logs why if it cannot start. */
extern bool listener_run(const Service *service);

#endif
