/*
 * sockets.c
 *		Sockets and the clock on Windows: what the broker uses of net.h, and listening.
 *
 * A SOCKET is a kernel handle, of which only 32 bits count, so it travels as an int.
 */
#include <winsock2.h>

#include <errno.h>
#include <mstcpip.h>

#include "broker/net.h"
#include "broker/server/endpoint.h"
#include "broker/server/windows/errors.h"
#include "broker/server/windows/process.h"

#define KEEPALIVE_MS 20000
#define ACCEPT_PAUSE_MS 100

/*
 * A shutdown in another thread need not end a poll, so the caller must try the socket this often.
 */
#define LONGEST_POLL_MS 100

static WSAEVENT arrival;

int64_t
broker_now_ms(void)
{
	return (int64_t) GetTickCount64();
}

void
broker_net_tune(int socket)
{
	struct tcp_keepalive keepalive = {1, KEEPALIVE_MS, KEEPALIVE_MS};
	BOOL on = TRUE;
	DWORD size;

	(void) setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, (const char *) &on, sizeof(on));
	(void) WSAIoctl(socket, SIO_KEEPALIVE_VALS, &keepalive, sizeof(keepalive), NULL, 0, &size, NULL,
					NULL);
}

static long
transfer_result(int count)
{
	if (count >= 0)
		return count;
	return WSAGetLastError() == WSAEWOULDBLOCK ? BROKER_NET_AGAIN : BROKER_NET_FAILED;
}

long
broker_net_send(int socket, const void *data, size_t length)
{
	return transfer_result(send(socket, data, (int) length, 0));
}

long
broker_net_receive(int socket, void *into, size_t length)
{
	return transfer_result(recv(socket, into, (int) length, 0));
}

const char *
broker_net_failure(void)
{
	return platform_error_text(last_error());
}

void
broker_net_close(int socket)
{
	(void) closesocket(socket);
}

BrokerWaitResult
broker_net_wait(int socket, bool for_write, long timeout_ms)
{
	WSAPOLLFD wanted = {.fd = socket, .events = for_write ? POLLWRNORM : POLLRDNORM};
	int ready = WSAPoll(&wanted, 1, timeout_ms < LONGEST_POLL_MS ? timeout_ms : LONGEST_POLL_MS);

	if (ready < 0)
		return BROKER_WAIT_CANCELLED;
	return ready > 0 ? BROKER_WAIT_READY : BROKER_WAIT_TIMEOUT;
}

void
platform_cut(int socket)
{
	(void) shutdown(socket, SD_BOTH);
}

/* Without exclusive use, another program could bind the same port and take the connections. */
static int
listen_at(const struct addrinfo *address, Endpoint *bound, int *error)
{
	SOCKET listener = socket(address->ai_family, SOCK_STREAM, 0);
	struct sockaddr_storage local = {0};
	socklen_t size = sizeof(local);
	BOOL on = TRUE;

	if (listener == INVALID_SOCKET)
	{
		*error = last_error();
		return -1;
	}
	if (setsockopt(listener, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, (const char *) &on, sizeof(on)) !=
			0 ||
		bind(listener, address->ai_addr, (int) address->ai_addrlen) != 0 ||
		listen(listener, SOMAXCONN) != 0 ||
		getsockname(listener, (struct sockaddr *) &local, &size) != 0 ||
		WSAEventSelect(listener, arrival, FD_ACCEPT) != 0)
	{
		*error = last_error();
		(void) closesocket(listener);
		return -1;
	}
	endpoint_name(&local, size, bound);
	return (int) listener;
}

int
platform_listen(const char *host, const char *port, Endpoint *bound, const char **reason)
{
	struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	struct addrinfo *addresses;
	int listener = -1;
	int error = 0;

	arrival = WSACreateEvent();
	if (arrival == WSA_INVALID_EVENT || getaddrinfo(host, port, &hints, &addresses) != 0)
	{
		*reason = broker_net_failure();
		return -1;
	}
	for (struct addrinfo *at = addresses; at != NULL && listener < 0; at = at->ai_next)
		listener = listen_at(at, bound, &error);
	freeaddrinfo(addresses);
	*reason = platform_error_text(error);
	if (listener >= 0)
		process_announce_ready();
	return listener;
}

int
platform_accept(int listener, int *socket, Endpoint *peer)
{
	const HANDLE events[] = {process_stop_event(), arrival};
	struct sockaddr_storage address = {0};
	u_long on = 1;
	socklen_t size;
	DWORD code;

	/* A call of accept sets the event again if more connections are waiting. */
	do
	{
		if (WaitForMultipleObjects(2, events, FALSE, INFINITE) == WAIT_OBJECT_0)
			return ECANCELED;
		(void) WSAResetEvent(arrival);
		size = sizeof(address);
		*socket = (int) accept(listener, (struct sockaddr *) &address, &size);
		code = *socket < 0 ? (DWORD) WSAGetLastError() : 0;
	} while (code == WSAEWOULDBLOCK || code == WSAECONNRESET);

	/* The new socket has inherited the listener's event. */
	if (code == 0 &&
		(WSAEventSelect(*socket, NULL, 0) != 0 || ioctlsocket(*socket, FIONBIO, &on) != 0))
	{
		code = (DWORD) WSAGetLastError();
		broker_net_close(*socket);
	}
	if (code != 0)
	{
		(void) WaitForSingleObject(events[0], ACCEPT_PAUSE_MS);
		return error_from(code);
	}
	broker_net_tune(*socket);
	endpoint_name(&address, size, peer);
	return 0;
}
