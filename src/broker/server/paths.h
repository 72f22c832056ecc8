/*
 * paths.h
 *		Which files the broker serves.
 */
#ifndef SQLCAPTURE_BROKER_PATHS_H
#define SQLCAPTURE_BROKER_PATHS_H

#include "broker/server/credentials.h"
#include "broker/server/options.h"
#include "broker/server/platform.h"

typedef struct AllowedFolder
{
	char real[PATH_SIZE];
	char spelled[PATH_SIZE]; /* as on the command line, which may lead through links */
} AllowedFolder;

typedef struct PathRules
{
	AllowedFolder folders[MAX_ALLOWED_PATHS];
	int folder_count;
	const Credentials *credentials;
} PathRules;

/* Logs what is wrong. */
extern bool paths_configure(PathRules *rules, const Options *options,
							const Credentials *credentials);

/* Each of these resolves the path anew, and yields only regular files and folders. */
extern bool paths_stat(const PathRules *rules, const char *path, BrokerFileInfo *info,
					   BrokerError *error);
extern bool paths_open(const PathRules *rules, const char *path, File *file, BrokerFileInfo *info,
					   BrokerError *error);
extern bool paths_list(const PathRules *rules, const char *path, EachEntry each, void *arg,
					   BrokerError *error);

/* Whether a resolved path is served, and if so from which folder.  Consults no file system. */
extern bool paths_locate(const PathRules *rules, const char *path, Location *location);

#define OUTSIDE_REASON "the path is outside --allow-paths"

/* These describe a path that is not allowed, or an error of platform.h, and return false. */
extern bool paths_refuse(BrokerError *error, const char *reason);
extern bool paths_fail(BrokerError *error, int os_error);

#endif
