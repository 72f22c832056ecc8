/*
 * credentials.h
 *		The broker's key, certificate and token, kept in its state folder.
 */
#ifndef SQLCAPTURE_BROKER_CREDENTIALS_H
#define SQLCAPTURE_BROKER_CREDENTIALS_H

#include <openssl/ssl.h>

#include "broker/server/platform.h"

#define SECRET_FILE_COUNT 2

typedef struct Credentials
{
	char folder[PATH_SIZE];					  /* absolute and free of links */
	uint64_t secret_files[SECRET_FILE_COUNT]; /* their identities */
	SSL_CTX *tls;
	char fingerprint[BROKER_FINGERPRINT_SIZE];
	char token[BROKER_MAX_TOKEN + 1];
} Credentials;

/* Makes whatever is missing first.  Logs what is wrong. */
extern bool credentials_load(const char *state_dir, Credentials *credentials);

/* The time that this takes does not depend on the true token's content. */
extern bool credentials_accept(const Credentials *credentials, Bytes token);

#endif
