/*
 * file_source.h
 *		A server with no host: rows from a data file at rest, changes from its log.
 */
#ifndef SQLCAPTURE_FILE_SOURCE_H
#define SQLCAPTURE_FILE_SOURCE_H

#include "source/source.h"

extern Source *file_source_create(void);

#endif
