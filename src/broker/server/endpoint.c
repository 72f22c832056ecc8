/*
 * endpoint.c
 *		A socket's address as text.
 */
#include "broker/server/endpoint.h"

#include <stdio.h>

void
endpoint_name(const struct sockaddr_storage *address, socklen_t size, Endpoint *endpoint)
{
	char port[8] = "?";

	(void) snprintf(endpoint->host, sizeof(endpoint->host), "?");
	(void) getnameinfo((const struct sockaddr *) address, size, endpoint->host,
					   sizeof(endpoint->host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	(void) snprintf(endpoint->text, sizeof(endpoint->text),
					address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", endpoint->host, port);
}
