/*
 * checksum.h
 *		The checksum that log blocks and pages share.
 */
#ifndef SQLCAPTURE_CHECKSUM_H
#define SQLCAPTURE_CHECKSUM_H

#include "format/bytes.h"

#define SECTOR_SIZE 512

/* The sum of whole sectors, taking the word at sum_offset in the first one as zero. */
extern uint32_t sector_checksum(const uint8_t *data, size_t sectors, size_t sum_offset);

#endif
