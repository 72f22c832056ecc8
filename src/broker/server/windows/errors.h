/*
 * errors.h
 *		Windows' errors among those of platform.h.
 */
#ifndef SQLCAPTURE_BROKER_WINDOWS_ERRORS_H
#define SQLCAPTURE_BROKER_WINDOWS_ERRORS_H

#include <windows.h>

/* Above every errno value. */
enum
{
	FILE_IS_LOCKED = 1000,
	LOG_IS_LOCKED,
	LENDER_NOT_FOUND,
	LENDER_REFUSES,
	LENDER_HAS_CLOSED,
	PATH_HAS_CHANGED,
	PATH_HAS_QUOTE,
	FIRST_SYSTEM_ERROR
};

/* Never 0.  Those that portable code tells apart become errno values. */
extern int error_from(DWORD code);
extern int last_error(void);

#endif
