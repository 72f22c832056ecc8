/*
 * paths.c
 *		Resolving a client's path, and holding it to --allow-paths.
 *
 * A path is resolved a name at a time.  Outside the allowed folders that is done on the text
 * alone, so no reply depends on what exists there.  Inside, links are read and followed by us and
 * never by the kernel: the result is opened with no link allowed, so a link that appears after
 * the check fails the request.
 */
#include "broker/server/paths.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "broker/server/log.h"

#define MAX_LINKS 40

typedef struct Resolved
{
	char path[PATH_SIZE];
	Location location; /* points into path */
	BrokerFileInfo info;
} Resolved;

typedef struct Listing
{
	const PathRules *rules;
	const char *folder;
	EachEntry each;
	void *arg;
} Listing;

static bool
fail_with(BrokerError *error, BrokerErrorCode code, const char *reason)
{
	error->code = (uint16_t) code;
	(void) snprintf(error->reason, sizeof(error->reason), "%s", reason);
	return false;
}

bool
paths_fail(BrokerError *error, int os_error)
{
	bool missing = os_error == ENOENT || os_error == ENOTDIR || os_error == ENAMETOOLONG;

	return fail_with(error, missing ? BROKER_ERROR_MISSING : BROKER_ERROR_UNREADABLE,
					 strerror(os_error));
}

static bool
fail_outside(BrokerError *error)
{
	return fail_with(error, BROKER_ERROR_NOT_ALLOWED, "the path is outside --allow-paths");
}

static bool
fail_too_long(BrokerError *error)
{
	return fail_with(error, BROKER_ERROR_NOT_ALLOWED,
					 "the path is too long once links are resolved");
}

/* The part of path below folder: "" for the folder itself, NULL for a path elsewhere. */
static const char *
part_below(const char *folder, const char *path)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	if (strncmp(path, folder, length) != 0)
		return NULL;
	if (path[length] == '\0')
		return path + length;
	return path[length] == '/' ? path + length + 1 : NULL;
}

/* Of nested allowed folders, starts from the outermost: the inner one's name can be changed. */
static bool
locate(const PathRules *rules, const char *path, Location *location)
{
	*location = (Location){NULL, NULL};
	if (part_below(rules->credentials->folder, path) != NULL)
		return false;
	for (int i = 0; i < rules->folder_count; i++)
	{
		const char *below = part_below(rules->folders[i].real, path);

		if (below != NULL && (location->below == NULL || below < location->below))
			*location = (Location){rules->folders[i].real, below};
	}
	return location->below != NULL;
}

/* Moves the next name of *rest onto an absolute path.  False if it does not fit. */
static bool
step(char path[PATH_SIZE], const char **rest)
{
	const char *name = *rest + strspn(*rest, "/");
	size_t length = strcspn(name, "/");
	size_t used = strlen(path);

	*rest = name + length;
	if (length == 0 || (length == 1 && name[0] == '.'))
		return true;
	if (length == 2 && name[0] == '.' && name[1] == '.')
	{
		char *slash = strrchr(path, '/');

		slash[slash == path ? 1 : 0] = '\0';
		return true;
	}
	if (used == 1)
		used = 0;
	if (used + 1 + length >= PATH_SIZE)
		return false;
	(void) snprintf(path + used, PATH_SIZE - used, "/%.*s", (int) length, name);
	return true;
}

/* Lets a client write an allowed folder as the command line did. */
static void
replace_spelling(const PathRules *rules, char path[PATH_SIZE])
{
	for (int i = 0; i < rules->folder_count; i++)
	{
		if (strcmp(path, rules->folders[i].spelled) == 0)
		{
			(void) snprintf(path, PATH_SIZE, "%s", rules->folders[i].real);
			return;
		}
	}
}

/* Takes the link off the end of path, and puts its text before the names that remain. */
static bool
follow_link(char path[PATH_SIZE], char link[PATH_SIZE], const char *rest, char pending[PATH_SIZE])
{
	const char *parent = "..";
	size_t length = strlen(link);

	if (length + strlen(rest) >= PATH_SIZE)
		return false;
	memcpy(link + length, rest, strlen(rest) + 1);
	memcpy(pending, link, strlen(link) + 1);
	if (pending[0] == '/')
		path[1] = '\0';
	return step(path, &parent);
}

static bool
walk(const PathRules *rules, const char *path, Resolved *resolved, BrokerError *error)
{
	char pending[PATH_SIZE];
	const char *rest = path;
	int links = 0;

	memcpy(resolved->path, "/", 2);
	while (*rest != '\0')
	{
		char link[PATH_SIZE];
		int os_error;

		if (!step(resolved->path, &rest))
			return fail_too_long(error);
		if (!locate(rules, resolved->path, &resolved->location))
			replace_spelling(rules, resolved->path);
		if (!locate(rules, resolved->path, &resolved->location))
			continue;

		os_error = platform_inspect(resolved->location, &resolved->info, link);
		if (os_error != 0)
			return paths_fail(error, os_error);
		if (link[0] == '\0')
			continue;
		if (++links > MAX_LINKS)
			return fail_with(error, BROKER_ERROR_NOT_ALLOWED, "the path has too many links");
		if (!follow_link(resolved->path, link, rest, pending))
			return fail_too_long(error);
		rest = pending;
	}
	return resolved->location.root != NULL || fail_outside(error);
}

/* A hard link or a second mount could show a secret file under another name. */
static bool
is_secret(const PathRules *rules, const BrokerFileInfo *info)
{
	for (int i = 0; i < SECRET_FILE_COUNT; i++)
	{
		if (info->identity == rules->credentials->secret_files[i])
			return true;
	}
	return false;
}

static bool
check_regular(const PathRules *rules, const BrokerFileInfo *info, BrokerError *error)
{
	if (is_secret(rules, info))
		return fail_outside(error);
	return info->kind == BROKER_KIND_FILE ||
		   fail_with(error, BROKER_ERROR_NOT_ALLOWED, "it is not a regular file");
}

static bool
resolve(const PathRules *rules, const char *path, Resolved *resolved, BrokerError *error)
{
	*resolved = (Resolved){0};
	if (path[0] != '/')
		return fail_with(error, BROKER_ERROR_NOT_ALLOWED, "the path is not absolute");
	return walk(rules, path, resolved, error) && (resolved->info.kind == BROKER_KIND_FOLDER ||
												  check_regular(rules, &resolved->info, error));
}

bool
paths_stat(const PathRules *rules, const char *path, BrokerFileInfo *info, BrokerError *error)
{
	Resolved resolved;

	if (!resolve(rules, path, &resolved, error))
		return false;
	*info = resolved.info;
	return true;
}

bool
paths_open(const PathRules *rules, const char *path, int *file, BrokerFileInfo *info,
		   BrokerError *error)
{
	Resolved resolved;
	int os_error;

	if (!resolve(rules, path, &resolved, error))
		return false;
	os_error = platform_open(resolved.location, file, info);
	if (os_error != 0)
		return paths_fail(error, os_error);
	if (check_regular(rules, info, error))
		return true;
	platform_close(*file);
	return false;
}

/* Passes on an entry as paths_stat would describe it, and skips one that it would refuse. */
static bool
filter_entry(void *arg, const char *name, const BrokerFileInfo *info)
{
	const Listing *listing = arg;
	char path[PATH_SIZE];
	BrokerFileInfo target;
	BrokerError ignored;

	if (info->kind == BROKER_KIND_FILE)
		return is_secret(listing->rules, info) || listing->each(listing->arg, name, info);
	if (snprintf(path, sizeof(path), "%s/%s", listing->folder, name) >= (int) sizeof(path) ||
		!paths_stat(listing->rules, path, &target, &ignored))
		return true;
	return listing->each(listing->arg, name, &target);
}

bool
paths_list(const PathRules *rules, const char *path, EachEntry each, void *arg, BrokerError *error)
{
	Resolved resolved;
	Listing listing = {rules, resolved.path, each, arg};
	int os_error;

	if (!resolve(rules, path, &resolved, error))
		return false;
	if (resolved.info.kind != BROKER_KIND_FOLDER)
		return fail_with(error, BROKER_ERROR_NOT_ALLOWED, "it is not a folder");
	os_error = platform_list(resolved.location, filter_entry, &listing);
	return os_error == 0 || paths_fail(error, os_error);
}

/* Leaves the spelling empty where no client's path could equal it. */
static void
record_spelling(const char *given, char spelled[PATH_SIZE])
{
	bool usable = given[0] == '/' && strstr(given, "/..") == NULL;

	memcpy(spelled, "/", 2);
	while (usable && *given != '\0')
		usable = step(spelled, &given);
	if (!usable)
		spelled[0] = '\0';
}

bool
paths_configure(PathRules *rules, const Options *options, const Credentials *credentials)
{
	rules->credentials = credentials;
	rules->folder_count = options->allowed_path_count;
	for (int i = 0; i < rules->folder_count; i++)
	{
		const char *given = options->allowed_paths[i];
		int error = platform_real_folder(given, rules->folders[i].real);

		if (error != 0)
			return COMPLAIN("could not use \"%s\" in --allow-paths: %s", given, strerror(error));
		if (part_below(credentials->folder, rules->folders[i].real) != NULL)
			return COMPLAIN("\"%s\" in --allow-paths is within the state folder, which is never "
							"served; choose another --state-dir",
							given);
		record_spelling(given, rules->folders[i].spelled);
	}
	return true;
}
