/*
 * channel.h
 *		Frames over TLS over a non-blocking socket, for both ends.
 *
 * The handshake, each frame received and each flush must finish within timeout_ms.  Once a call
 * has returned false, failure says why and the channel is only good for closing.
 */
#ifndef SQLCAPTURE_BROKER_CHANNEL_H
#define SQLCAPTURE_BROKER_CHANNEL_H

#include <openssl/ssl.h>

#include "broker/net.h"
#include "broker/protocol.h"

typedef enum BrokerChannelFailure
{
	BROKER_CHANNEL_SOUND = 0,
	BROKER_CHANNEL_CLOSED,
	BROKER_CHANNEL_BROKEN,
	BROKER_CHANNEL_TIMED_OUT,
	BROKER_CHANNEL_CANCELLED,
	BROKER_CHANNEL_BAD_TLS,
	BROKER_CHANNEL_OVERSIZED
} BrokerChannelFailure;

typedef struct BrokerChannel
{
	int socket;
	BrokerWait wait;
	long timeout_ms;
	bool woken; /* set whenever wait answers BROKER_WAIT_WOKEN */
	BrokerChannelFailure failure;
	const char *failure_reason;

	SSL *tls;
	BIO_METHOD *transport;
	uint8_t *received;
	uint8_t *queue;
	size_t queued;
} BrokerChannel;

/* TLS 1.3 only, without resumption.  NULL on failure. */
extern SSL_CTX *broker_tls_context(const SSL_METHOD *method);

/* NULL if memory runs out.  The socket stays the caller's to close. */
extern BrokerChannel *broker_channel_create(SSL_CTX *context, int socket, BrokerWait wait,
											long timeout_ms);
extern void broker_channel_destroy(BrokerChannel *channel);

extern bool broker_channel_handshake(BrokerChannel *channel, bool as_server);

/* The payload is valid until the next frame is received. */
extern bool broker_channel_receive(BrokerChannel *channel, size_t limit, BrokerFrame *frame);

/* Whether a frame has begun to arrive or the connection has ended.  Never blocks. */
extern bool broker_channel_has_input(BrokerChannel *channel);

/* Calls wait once, or fails if the deadline has passed. */
extern bool broker_channel_pause(BrokerChannel *channel, bool for_write, int64_t deadline);

/* To send, fill up to BROKER_MAX_PAYLOAD bytes at the outbox, queue them, and in the end flush. */
extern uint8_t *broker_channel_outbox(BrokerChannel *channel);
extern bool broker_channel_queue(BrokerChannel *channel, BrokerFrameType type, uint16_t flags,
								 size_t length);
extern bool broker_channel_flush(BrokerChannel *channel);

#endif
