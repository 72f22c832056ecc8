/*
 * byte_map.h
 *		A hash table from strings of bytes to pointers.  It does not copy its keys.
 */
#ifndef SQLCAPTURE_BYTE_MAP_H
#define SQLCAPTURE_BYTE_MAP_H

#include "common/packed.h"

typedef struct ByteMapEntry
{
	Bytes key;
	void *value;
	uint32 hash;
	char status;
} ByteMapEntry;

#define SH_PREFIX byte_map
#define SH_ELEMENT_TYPE ByteMapEntry
#define SH_KEY_TYPE Bytes
#define SH_SCOPE extern
#define SH_DECLARE
#include "lib/simplehash.h"

typedef byte_map_hash ByteMap;

/* Takes a NULL map as an empty one. */
extern void *byte_map_get(ByteMap *map, Bytes key);
extern void byte_map_put(ByteMap *map, Bytes key, void *value);

#endif
