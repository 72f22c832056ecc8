/*
 * endpoint.h
 *		A socket's address as text.
 */
#ifndef SQLCAPTURE_BROKER_ENDPOINT_H
#define SQLCAPTURE_BROKER_ENDPOINT_H

#ifdef _WIN32
#include <ws2tcpip.h>
#else
#include <netdb.h>
#endif

#include "broker/server/platform.h"

extern void endpoint_name(const struct sockaddr_storage *address, socklen_t size,
						  Endpoint *endpoint);

#endif
