/*
 * finding_rows.h
 *		Findings as the rows of a function.
 */
#ifndef SQLCAPTURE_FINDING_ROWS_H
#define SQLCAPTURE_FINDING_ROWS_H

#include "funcapi.h"

#include "common/findings.h"

/*
 * The mode is the last column, if there is one.  A finding that does not count is shown as "info".
 */
extern void put_finding(ReturnSetInfo *result, const char *mode, const Finding *finding,
						bool counts);

#endif
