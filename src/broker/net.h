/*
 * net.h
 *		Non-blocking sockets and the clock: all that the client asks of the operating system.
 */
#ifndef SQLCAPTURE_BROKER_NET_H
#define SQLCAPTURE_BROKER_NET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum
{
	BROKER_WAIT_READY,
	BROKER_WAIT_TIMEOUT,
	BROKER_WAIT_WOKEN,	  /* ends broker_wait_for_change; other calls wait again */
	BROKER_WAIT_CANCELLED /* fails the call with FAULT_INTERRUPTED */
} BrokerWaitResult;

/* Must return rather than longjmp, and must reset whatever made it answer BROKER_WAIT_WOKEN. */
typedef BrokerWaitResult (*BrokerWait)(int socket, bool for_write, long timeout_ms);

#define BROKER_NET_AGAIN (-1)
#define BROKER_NET_FAILED (-2) /* broker_net_failure has the cause */

/* Milliseconds on a clock that never steps. */
extern int64_t broker_now_ms(void);

/*
 * Tries each of the host's addresses for timeout_ms.  Returns a socket, or -1 with *reason set:
 * to NULL if the wait was cancelled.
 */
extern int broker_net_connect(const char *host, int port, long timeout_ms, BrokerWait wait,
							  const char **reason);

/* Makes a connected socket send small messages at once, and notice a peer that has vanished. */
extern void broker_net_tune(int socket);

/* These return a count of bytes or one of the values above, and raise no signal. */
extern long broker_net_send(int socket, const void *data, size_t length);
extern long broker_net_receive(int socket, void *into, size_t length);
extern const char *broker_net_failure(void);

extern void broker_net_close(int socket);

/* A BrokerWait for a process that has nothing else to attend to. */
extern BrokerWaitResult broker_net_wait(int socket, bool for_write, long timeout_ms);

#endif
