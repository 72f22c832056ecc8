/*
 * status_page.h
 *		An overview, laid out for a person.
 */
#ifndef SQLCAPTURE_CLI_STATUS_PAGE_H
#define SQLCAPTURE_CLI_STATUS_PAGE_H

#include "cli/overview.h"

/* With an earlier overview, which may be empty, it shows rates over those seconds and no LSNs. */
extern void put_status_page(FILE *out, const Overview *now, const Overview *earlier,
							double seconds);

#endif
