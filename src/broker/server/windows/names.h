/*
 * names.h
 *		Paths between the broker's form and Windows'.
 */
#ifndef SQLCAPTURE_BROKER_WINDOWS_NAMES_H
#define SQLCAPTURE_BROKER_WINDOWS_NAMES_H

#include <windows.h>

#include "broker/server/platform.h"

/*
 * The broker's form is UTF-8, C:\a\b or \\server\share\a\b, with no "." or ".." and no backslash
 * at the end, even of a root.  Windows is given \\?\ paths, in which it interprets no name and
 * which may be longer than MAX_PATH.
 */
#define WIDE_PATH_SIZE (PATH_SIZE + 16)

/* Works on the text alone.  Returns NULL, or why the path is not allowed. */
extern const char *name_normalize(const char *given, char path[PATH_SIZE]);

/* Also takes a path that is relative to the current folder. */
extern int name_from_command_line(const char *given, char path[PATH_SIZE]);

extern size_t name_root_length(const char *path);
extern int name_join(Location location, char path[PATH_SIZE]);
extern int name_to_wide(const char *path, wchar_t wide[WIDE_PATH_SIZE]);
extern int name_from_wide(const wchar_t *wide, char text[PATH_SIZE]);

/* Where an open file is, with links and short names resolved. */
extern int name_of_handle(HANDLE handle, char path[PATH_SIZE]);

/* The part of path below folder, in any letter case: "" for the folder itself, else NULL. */
extern const char *name_below(const char *folder, const char *path);

#endif
