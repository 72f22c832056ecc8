/*
 * log.c
 *		The broker's messages.
 */
#include "broker/server/log.h"

#include <stdarg.h>
#include <stdio.h>

void
log_line(const char *format, ...)
{
	char line[2048];
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	/* A client's path must not be able to forge a line. */
	for (char *at = line; *at != '\0'; at++)
	{
		if ((unsigned char) *at < ' ' || *at == '\x7f')
			*at = '?';
	}
	(void) fprintf(stderr, PROGRAM_NAME ": %s\n", line);
}
