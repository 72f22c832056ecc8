/*
 * identity.c
 *		Acting as another role, in a sandbox.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "common/identity.h"

void
identity_assume(Oid role, SavedIdentity *saved)
{
	GetUserIdAndSecContext(&saved->role, &saved->security_context);
	SetUserIdAndSecContext(role, saved->security_context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	saved->setting_level = NewGUCNestLevel();
	if (strcmp(namespace_search_path, SAFE_SEARCH_PATH) != 0)
		(void) set_config_option("search_path", SAFE_SEARCH_PATH, PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
}

void
identity_restore(const SavedIdentity *saved)
{
	AtEOXact_GUC(false, saved->setting_level);
	SetUserIdAndSecContext(saved->role, saved->security_context);
}
