/*
 * state.c
 *		The state folder on Windows, and who may read it.
 *
 * What the broker makes inherits no rights.  It is open to the account that made it, to the
 * system, to administrators and to the service, so that it does not matter which of them is first.
 */
#include "broker/server/windows/state.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <aclapi.h>
#include <sddl.h>

#include "broker/server/windows/errors.h"
#include "broker/server/windows/names.h"

/* NT SERVICE\sqlcapture-broker, as "sc showsid sqlcapture-broker" prints it on any machine. */
#define SERVICE_SID "S-1-5-80-4258988279-1747824178-3621490697-3960117268-2832758547"

#define FULL_ACCESS_FOR(account) "(A;OICI;FA;;;" account ")"
#define LOCK_FILE "lock"

const char platform_privacy_fix[] = "take their rights away with icacls, or delete it";

/* The caller frees the descriptor with LocalFree. */
static int
describe_private(SECURITY_ATTRIBUTES *attributes)
{
	union
	{
		TOKEN_USER user;
		char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
	} own;
	char text[512];
	char *account = NULL;
	HANDLE token;
	DWORD size;
	int error = 0;

	*attributes = (SECURITY_ATTRIBUTES){.nLength = sizeof(*attributes)};
	if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
		return last_error();
	if (!GetTokenInformation(token, TokenUser, &own, sizeof(own), &size) ||
		!ConvertSidToStringSidA(own.user.User.Sid, &account))
		error = last_error();
	CloseHandle(token);
	if (error != 0)
		return error;
	(void) snprintf(text, sizeof(text),
					"D:P" FULL_ACCESS_FOR("%s") FULL_ACCESS_FOR("SY") FULL_ACCESS_FOR("BA")
						FULL_ACCESS_FOR(SERVICE_SID),
					account);
	LocalFree(account);
	if (!ConvertStringSecurityDescriptorToSecurityDescriptorA(
			text, SDDL_REVISION_1, &attributes->lpSecurityDescriptor, NULL))
		return last_error();
	return 0;
}

static int
make_one_folder(const char *path)
{
	wchar_t wide[WIDE_PATH_SIZE];
	SECURITY_ATTRIBUTES attributes;
	int error = name_to_wide(path, wide);

	if (error != 0 || GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES ||
		(error = describe_private(&attributes)) != 0)
		return error;
	if (!CreateDirectoryW(wide, &attributes) && GetLastError() != ERROR_ALREADY_EXISTS)
		error = last_error();
	LocalFree(attributes.lpSecurityDescriptor);
	return error;
}

int
state_make_folder(const char *given, char folder[PATH_SIZE])
{
	int error = name_from_command_line(given, folder);

	if (error != 0)
		return error;
	for (size_t length = name_root_length(folder); error == 0 && folder[length] != '\0';)
	{
		char prefix[PATH_SIZE];

		length += 1 + strcspn(folder + length + 1, "\\");
		(void) snprintf(prefix, sizeof(prefix), "%.*s", (int) length, folder);
		error = make_one_folder(prefix);
	}
	return error;
}

static int
widen_location(Location location, wchar_t wide[WIDE_PATH_SIZE])
{
	char path[PATH_SIZE];
	int error = name_join(location, path);

	return error != 0 ? error : name_to_wide(path, wide);
}

int
state_open(Location location, DWORD access, DWORD disposition, HANDLE *handle)
{
	wchar_t wide[WIDE_PATH_SIZE];
	SECURITY_ATTRIBUTES attributes;
	int error = widen_location(location, wide);

	if (error != 0 || (error = describe_private(&attributes)) != 0)
		return error;
	*handle = CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE, &attributes,
						  disposition, FILE_ATTRIBUTE_NORMAL, NULL);
	if (*handle == INVALID_HANDLE_VALUE)
		error = last_error();
	LocalFree(attributes.lpSecurityDescriptor);
	return error;
}

int
state_rename(Location from, const char *name)
{
	wchar_t before[WIDE_PATH_SIZE];
	wchar_t after[WIDE_PATH_SIZE];
	int error = widen_location(from, before);

	if (error != 0 || (error = widen_location((Location){from.root, name}, after)) != 0)
		return error;
	return MoveFileExW(before, after, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH)
			   ? 0
			   : last_error();
}

int
platform_lock_folder(const char *path, File *lock)
{
	char folder[PATH_SIZE];
	OVERLAPPED from_start = {0};
	int error = state_make_folder(path, folder);

	if (error == 0)
		error =
			state_open((Location){folder, LOCK_FILE}, GENERIC_WRITE, OPEN_ALWAYS, &lock->handle);
	if (error == 0 && !LockFileEx(lock->handle, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &from_start))
	{
		error = last_error();
		CloseHandle(lock->handle);
	}
	return error;
}

int
platform_write_private(const char *folder, const char *name, Bytes content)
{
	char draft_name[PATH_SIZE];
	Location draft = {folder, draft_name};
	wchar_t wide[WIDE_PATH_SIZE];
	HANDLE handle;
	DWORD written;
	int error;

	/* A draft that was left behind would keep its own rights. */
	(void) snprintf(draft_name, sizeof(draft_name), "%s.new", name);
	if (widen_location(draft, wide) == 0)
		(void) DeleteFileW(wide);
	error = state_open(draft, GENERIC_WRITE, CREATE_NEW, &handle);
	if (error != 0)
		return error;
	if (!WriteFile(handle, content.data, (DWORD) content.length, &written, NULL) ||
		!FlushFileBuffers(handle))
		error = last_error();
	CloseHandle(handle);
	return error != 0 ? error : state_rename(draft, name);
}

static bool
is_a_crowd(PSID account)
{
	static const WELL_KNOWN_SID_TYPE crowds[] = {
		WinWorldSid,		 WinAnonymousSid,	WinAuthenticatedUserSid, WinBuiltinUsersSid,
		WinBuiltinGuestsSid, WinInteractiveSid, WinNetworkSid,			 WinAccountDomainUsersSid};

	for (size_t i = 0; i < sizeof(crowds) / sizeof(crowds[0]); i++)
	{
		if (IsWellKnownSid(account, crowds[i]))
			return true;
	}
	return false;
}

/* An administrator may admit single accounts, but no group that holds everybody. */
bool
platform_is_private(File file)
{
	PSECURITY_DESCRIPTOR descriptor;
	ACL *list;
	bool is_private;

	if (GetSecurityInfo(file.handle, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, &list,
						NULL, &descriptor) != ERROR_SUCCESS)
		return false;
	is_private = list != NULL;
	for (DWORD i = 0; is_private && i < list->AceCount; i++)
	{
		ACCESS_ALLOWED_ACE *entry;

		is_private =
			GetAce(list, i, (void **) &entry) &&
			(entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE || !is_a_crowd(&entry->SidStart));
	}
	LocalFree(descriptor);
	return is_private;
}
