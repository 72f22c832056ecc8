/*
 * admission.h
 *		Takes tables that are new or being reloaded into a pipeline's stream.
 */
#ifndef SQLCAPTURE_ADMISSION_H
#define SQLCAPTURE_ADMISSION_H

#include "source/source.h"

/* Also checks that the source is the one that the position belongs to. */
extern void admit_tables(Source *source, Stream *stream);

#endif
