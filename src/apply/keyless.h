/*
 * keyless.h
 *		Finding a target row that has no key.
 */
#ifndef SQLCAPTURE_KEYLESS_H
#define SQLCAPTURE_KEYLESS_H

#include "apply/leaf.h"

/* The locator of the row that the leaf has just written. */
extern Bytes keyless_locator(const Leaf *leaf);

/* Puts that row, or an equal one, in old_row. */
extern bool keyless_find(Leaf *leaf, Bytes locator);

#endif
