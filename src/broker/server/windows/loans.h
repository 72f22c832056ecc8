/*
 * loans.h
 *		Reading a log that SQL Server has locked, through SQL Server's own handle.
 */
#ifndef SQLCAPTURE_BROKER_WINDOWS_LOANS_H
#define SQLCAPTURE_BROKER_WINDOWS_LOANS_H

#include "broker/server/platform.h"

/* Call before starting a thread. */
extern void loans_enable(void);

/* Looks for a handle to the file with this identity.  Fails unless loans are enabled. */
extern int loan_arrange(uint64_t identity);

/* Whether loan_arrange has ever succeeded for the file. */
extern bool loan_is_arranged(uint64_t identity);

extern int loan_read(uint64_t identity, uint64_t offset, size_t length, uint8_t *into, size_t *got);

#endif
