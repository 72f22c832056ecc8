/*
 * log.h
 *		The broker's messages, a line each on standard error.
 */
#ifndef SQLCAPTURE_BROKER_LOG_H
#define SQLCAPTURE_BROKER_LOG_H

#include <stdbool.h>

#define PROGRAM_NAME "sqlcapture-broker"

extern void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Logs and yields false, so that a caller can write "return COMPLAIN(...)". */
#define COMPLAIN(...) (log_line(__VA_ARGS__), false)

#endif
