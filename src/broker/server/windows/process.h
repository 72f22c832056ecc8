/*
 * process.h
 *		The broker as a Windows process: in a console, or as a service.
 */
#ifndef SQLCAPTURE_BROKER_WINDOWS_PROCESS_H
#define SQLCAPTURE_BROKER_WINDOWS_PROCESS_H

#include <windows.h>

/* An event that is set, for good, by a request to stop. */
extern HANDLE process_stop_event(void);

/* Tells the service manager, if there is one, that the broker has started. */
extern void process_announce_ready(void);

#endif
