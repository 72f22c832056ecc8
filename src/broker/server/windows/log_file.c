/*
 * log_file.c
 *		The service's log.
 *
 * Strangers can cause lines, so the file is set aside at a size, over the one before it.  It is
 * open only while a line is written, so that an administrator can move or delete it.
 */
#include "broker/server/windows/log_file.h"

#include <stdio.h>

#include "broker/server/log.h"
#include "broker/server/windows/state.h"

#define LOG_NAME "broker.log"
#define OLD_LOG_NAME "broker.old.log"
#define MAX_LOG_SIZE (10 * 1024 * 1024)

static SRWLOCK lock = SRWLOCK_INIT;
static char folder[PATH_SIZE];

static bool
append(const char *text, DWORD length)
{
	Location log = {folder, LOG_NAME};
	LARGE_INTEGER size;
	HANDLE handle;
	DWORD written;
	bool is_full;

	if (state_open(log, FILE_APPEND_DATA | FILE_READ_ATTRIBUTES, OPEN_ALWAYS, &handle) != 0)
		return false;
	(void) WriteFile(handle, text, length, &written, NULL);
	is_full = GetFileSizeEx(handle, &size) && size.QuadPart >= MAX_LOG_SIZE;
	CloseHandle(handle);
	if (is_full)
		(void) state_rename(log, OLD_LOG_NAME);
	return true;
}

static void
write_line(const char *line)
{
	char text[4096];
	SYSTEMTIME now;
	int length;

	GetSystemTime(&now);
	length = snprintf(text, sizeof(text), "%04d-%02d-%02d %02d:%02d:%02d UTC %.4000s\r\n",
					  now.wYear, now.wMonth, now.wDay, now.wHour, now.wMinute, now.wSecond, line);
	AcquireSRWLockExclusive(&lock);
	(void) append(text, (DWORD) length);
	ReleaseSRWLockExclusive(&lock);
}

bool
log_file_start(const char *state_dir)
{
	if (state_make_folder(state_dir, folder) != 0 || !append("", 0))
		return false;
	log_redirect(write_line);
	return true;
}
