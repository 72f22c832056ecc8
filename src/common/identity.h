/*
 * identity.h
 *		Acting as another role, in a sandbox.
 *
 * Triggers, defaults and index expressions are their owner's code, and must not run with more than
 * the owner's rights, nor leave settings behind.  An abort ends the switch by itself.
 */
#ifndef SQLCAPTURE_IDENTITY_H
#define SQLCAPTURE_IDENTITY_H

#define SAFE_SEARCH_PATH "pg_catalog, pg_temp"

typedef struct SavedIdentity
{
	Oid role;
	int security_context;
	int setting_level;
} SavedIdentity;

extern void identity_assume(Oid role, SavedIdentity *saved);
extern void identity_restore(const SavedIdentity *saved);

#endif
