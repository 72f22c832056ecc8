/*
 * state.h
 *		Private files on Windows.
 */
#ifndef SQLCAPTURE_BROKER_WINDOWS_STATE_H
#define SQLCAPTURE_BROKER_WINDOWS_STATE_H

#include <windows.h>

#include "broker/server/platform.h"

/* Makes a private folder if there is none, and gives its absolute path. */
extern int state_make_folder(const char *given, char folder[PATH_SIZE]);

/* CreateFile, such that a file that it makes is private. */
extern int state_open(Location location, DWORD access, DWORD disposition, HANDLE *handle);

/* Renames a file within its folder, over any other of the new name. */
extern int state_rename(Location from, const char *name);

#endif
