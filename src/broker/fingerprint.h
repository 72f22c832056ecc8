/*
 * fingerprint.h
 *		The SHA-256 digest of a broker's certificate, as people read and type it.
 */
#ifndef SQLCAPTURE_BROKER_FINGERPRINT_H
#define SQLCAPTURE_BROKER_FINGERPRINT_H

#include <stdbool.h>
#include <stdint.h>

#define BROKER_DIGEST_SIZE 32
#define BROKER_FINGERPRINT_SIZE 72 /* "SHA256:", 64 digits and the terminator */

/* Takes 64 hex digits in any case, with or without "SHA256:", colons and surrounding blanks. */
extern bool broker_parse_fingerprint(const char *text, uint8_t digest[BROKER_DIGEST_SIZE]);

extern void broker_format_fingerprint(const uint8_t digest[BROKER_DIGEST_SIZE],
									  char text[BROKER_FINGERPRINT_SIZE]);

#endif
