/*
 * file_source.h
 *		A server with no host: rows from data at rest, changes from its log or its log backups.
 */
#ifndef SQLCAPTURE_FILE_SOURCE_H
#define SQLCAPTURE_FILE_SOURCE_H

#include "source/source.h"

extern Source *file_source_create(bool follows_backups);

#endif
