/*
 * insert_buffer.h
 *		New rows that wait to be written many at a time.
 *
 * They are written before anything could miss them: a look-up that finds nothing, a trigger, or the
 * end of the batch.
 */
#ifndef SQLCAPTURE_INSERT_BUFFER_H
#define SQLCAPTURE_INSERT_BUFFER_H

#include "apply/leaf.h"

/*
 * Takes the leaf's new_row.  False if it has triggers or other unique indexes, which cannot wait.
 */
extern bool insert_buffer_add(Leaf *leaf);

/* False if the leaf had no row waiting. */
extern bool insert_buffer_flush(Leaf *leaf);
extern void insert_buffers_flush(void);

/* After an error. */
extern void insert_buffers_forget(void);

#endif
