/*
 * session.h
 *		The broker's side of one connection.
 */
#ifndef SQLCAPTURE_BROKER_SESSION_H
#define SQLCAPTURE_BROKER_SESSION_H

#include "broker/server/credentials.h"
#include "broker/server/options.h"
#include "broker/server/paths.h"

/* What all sessions share, and none changes. */
typedef struct Service
{
	Options options;
	Credentials credentials;
	PathRules rules;
} Service;

/* Asked once the client has shown the token: is there room for it? */
typedef bool (*Admit)(void *arg);

/* Returns when the connection is over.  The caller closes the socket. */
extern void session_run(const Service *service, int socket, const char *peer, Admit admit,
						void *arg);

#endif
