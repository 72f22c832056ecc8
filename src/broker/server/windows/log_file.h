/*
 * log_file.h
 *		The log of a service, which has no standard error.
 */
#ifndef SQLCAPTURE_BROKER_WINDOWS_LOG_FILE_H
#define SQLCAPTURE_BROKER_WINDOWS_LOG_FILE_H

#include <stdbool.h>

/* Sends all later messages to a file in the state folder, which is made if it is missing. */
extern bool log_file_start(const char *state_dir);

#endif
