/*
 * seal.h
 *		Puts right the checksums and stamps that a mutation broke, so that it reaches the parsers.
 */
#ifndef SQLCAPTURE_FUZZ_SEAL_H
#define SQLCAPTURE_FUZZ_SEAL_H

#include "input.h"

/* In an input's first byte: leave the damage, for the sake of the code that detects it. */
#define LEAVE_UNSEALED 0x80

extern void seal_pages(uint8_t *data, size_t length);
extern void seal_log_file(FuzzFile *file);
extern void seal_backup(FuzzFile *file);

#endif
