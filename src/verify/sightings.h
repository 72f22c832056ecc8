/*
 * sightings.h
 *		Telling a difference that lasts from a row in flight.
 */
#ifndef SQLCAPTURE_SIGHTINGS_H
#define SQLCAPTURE_SIGHTINGS_H

#include "state/tables.h"

typedef struct Sighting
{
	Bytes source_key; /* or where rows are compared whole, their digest */
	bool is_of_whole_row;
	const char *key;  /* as the user sees it */
	const char *kind; /* "wrong", "missing" or "extra" */
	const char *column;
	const char *source_value;
	const char *target_value;
	const char *row_version; /* changes when the target's row is written; NULL if there is none */
} Sighting;

#define DIGEST_SIZE 16

/* Of texts, any of which may be NULL. */
extern Bytes digest_of_texts(const char *const *texts, int count);

/* Notes a key for the first look. */
extern void suspect_add(const TrackedTable *table, Bytes source_key);

/* Up to limit keys that the look before this one has left in doubt.  Returns their number. */
extern int suspects_due(const TrackedTable *table, int look, Bytes *keys, int limit);

/* Looks count from 1.  Records a difference once it is certain. */
extern void sighting_note(const TrackedTable *table, int look, const Sighting *sighting);

/* Clears what this look has not seen again: up to a key, or with no bytes all of it. */
extern void suspects_clear(const TrackedTable *table, int look, Bytes through_key);

/* Records at once a row of the target whose key no source row can have. */
extern void difference_of_impossible_key(const TrackedTable *table, const char *key);

#endif
