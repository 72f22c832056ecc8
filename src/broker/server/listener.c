/*
 * listener.c
 *		A thread for each connection, and the limits on them.
 *
 * Strangers, who have not yet shown the token, are counted apart from clients, so they can take
 * no client's place.  When there are too many, a newcomer displaces the oldest stranger from the
 * host that has the most: a flood then displaces itself.
 */
#include "broker/server/listener.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "broker/net.h"
#include "broker/server/log.h"

#define MAX_STRANGERS 64
#define STOP_GRACE_SECONDS 5

typedef struct Connection
{
	struct Connection *older;
	const Service *service;
	int socket;
	Endpoint peer;
	bool is_client;
	bool is_cut;
} Connection;

/* The lock guards the list, the counts, the connections' flags and the closing of sockets. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t count_fell = PTHREAD_COND_INITIALIZER;
static Connection *newest;
static long stranger_count;
static long client_count;

static void
cut(Connection *connection)
{
	connection->is_cut = true;
	platform_cut(connection->socket);
}

static int
count_strangers_from(const char *host)
{
	int count = 0;

	for (const Connection *at = newest; at != NULL; at = at->older)
		count += !at->is_client && strcmp(at->peer.host, host) == 0;
	return count;
}

static void
displace_stranger(void)
{
	Connection *chosen = NULL;
	int most = 0;

	for (Connection *at = newest; at != NULL; at = at->older)
	{
		int count = at->is_client ? 0 : count_strangers_from(at->peer.host);

		if (count > 0 && count >= most)
		{
			chosen = at;
			most = count;
		}
	}
	if (chosen != NULL)
		cut(chosen);
}

static void
enrol(Connection *connection)
{
	pthread_mutex_lock(&lock);
	if (stranger_count == MAX_STRANGERS)
		displace_stranger();
	while (stranger_count == MAX_STRANGERS)
		pthread_cond_wait(&count_fell, &lock);
	stranger_count++;
	connection->older = newest;
	newest = connection;
	pthread_mutex_unlock(&lock);
}

static bool
admit(void *arg)
{
	Connection *connection = arg;
	bool admitted;

	pthread_mutex_lock(&lock);
	admitted = !connection->is_cut && client_count < connection->service->options.max_connections;
	if (admitted)
	{
		connection->is_client = true;
		client_count++;
		stranger_count--;
		pthread_cond_signal(&count_fell);
	}
	pthread_mutex_unlock(&lock);
	return admitted;
}

static void
dismiss(Connection *connection)
{
	Connection **link = &newest;

	pthread_mutex_lock(&lock);
	while (*link != connection)
		link = &(*link)->older;
	*link = connection->older;
	if (connection->is_client)
		client_count--;
	else
		stranger_count--;
	broker_net_close(connection->socket);
	free(connection);
	pthread_cond_signal(&count_fell);
	pthread_mutex_unlock(&lock);
}

static void *
serve(void *arg)
{
	Connection *connection = arg;

	session_run(connection->service, connection->socket, connection->peer.text, admit, connection);
	OPENSSL_thread_stop();
	dismiss(connection);
	return NULL;
}

static int
start_connection(const Service *service, int socket, const Endpoint *peer)
{
	Connection *connection = malloc(sizeof(Connection));
	pthread_t thread;
	int error;

	if (connection == NULL)
	{
		broker_net_close(socket);
		return ENOMEM;
	}
	*connection = (Connection){.service = service, .socket = socket, .peer = *peer};
	enrol(connection);
	error = pthread_create(&thread, NULL, serve, connection);
	if (error == 0)
		(void) pthread_detach(thread);
	else
		dismiss(connection);
	return error;
}

/* A thread that is stuck in a read from a dead file server is left behind. */
static void
end_connections(void)
{
	struct timespec deadline = {.tv_sec = time(NULL) + STOP_GRACE_SECONDS};

	pthread_mutex_lock(&lock);
	for (Connection *at = newest; at != NULL; at = at->older)
		cut(at);
	while (newest != NULL && pthread_cond_timedwait(&count_fell, &lock, &deadline) == 0)
		continue;
	pthread_mutex_unlock(&lock);
}

bool
listener_run(const Service *service)
{
	const Options *options = &service->options;
	const char *reason;
	Endpoint endpoint;
	int error = platform_catch_stop();
	int listener;

	if (error != 0)
		return COMPLAIN("could not prepare for a request to stop: %s", platform_error_text(error));
	listener = platform_listen(options->host, options->port, &endpoint, &reason);
	if (listener < 0)
		return COMPLAIN("could not listen on %s port %s: %s", options->host, options->port, reason);
	log_line("listening on %s", endpoint.text);

	for (;;)
	{
		int socket;

		error = platform_accept(listener, &socket, &endpoint);
		if (error == ECANCELED)
			break;
		if (error == 0)
			error = start_connection(service, socket, &endpoint);
		if (error != 0)
			log_line("could not take a connection: %s", platform_error_text(error));
	}
	broker_net_close(listener);
	end_connections();
	log_line("stopped");
	return true;
}
