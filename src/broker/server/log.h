/*
 * log.h
 *		The broker's messages, a line each, by default on standard error.
 */
#ifndef SQLCAPTURE_BROKER_LOG_H
#define SQLCAPTURE_BROKER_LOG_H

#include <stdbool.h>

#define PROGRAM_NAME "sqlcapture-broker"

/* Call before starting a thread.  Several threads may be in the sink at once. */
extern void log_redirect(void (*sink)(const char *line));

extern void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Logs and yields false, so that a caller can write "return COMPLAIN(...)". */
#define COMPLAIN(...) (log_line(__VA_ARGS__), false)

#endif
