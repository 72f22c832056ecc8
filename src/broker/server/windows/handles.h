/*
 * handles.h
 *		Describing and reading a file by its handle, be that ours or borrowed.
 */
#ifndef SQLCAPTURE_BROKER_WINDOWS_HANDLES_H
#define SQLCAPTURE_BROKER_WINDOWS_HANDLES_H

#include <windows.h>

#include "broker/server/platform.h"

/* Shares everything, and follows links. */
extern int handle_open(const char *path, DWORD access, DWORD flags, HANDLE *handle);

/* Follows links, and says where they led.  No lock on the file stops this, and it takes none. */
extern int handle_inspect(const char *path, char real[PATH_SIZE], BrokerFileInfo *info);

extern int handle_describe(HANDLE handle, BrokerFileInfo *info);

/* The handle is for overlapped I/O, and may be unbuffered. */
extern int handle_read(HANDLE handle, uint64_t offset, size_t length, uint8_t *into, size_t *got);

#endif
