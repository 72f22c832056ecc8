/*
 * platform.h
 *		All that the broker asks of the operating system, beside broker/net.h and POSIX threads.
 *
 * linux/ and windows/ each implement it.  A function that returns int without saying otherwise
 * returns 0 or an error: an errno value, or another number that platform_error_text knows.
 */
#ifndef SQLCAPTURE_BROKER_PLATFORM_H
#define SQLCAPTURE_BROKER_PLATFORM_H

#include "broker/protocol.h"
#include "broker/server/options.h"

#define PATH_SIZE (BROKER_MAX_PATH + 1)

#ifdef _WIN32
#define PATH_SEPARATOR "\\"
typedef struct File
{
	void *handle; /* NULL if each read borrows SQL Server's */
	uint64_t identity;
} File;
#else
#define PATH_SEPARATOR "/"
typedef int File;
#endif

typedef struct Endpoint
{
	char host[64];
	char text[80]; /* with the port */
} Endpoint;

/* A file by the way to it: no symbolic link is followed from the root down. */
typedef struct Location
{
	const char *root;
	const char *below; /* no "." or ".."; empty for the root itself */
} Location;

typedef struct Watch
{
	int events;
	int watched;
} Watch;

#define WATCH_UNUSED ((Watch){-1, -1})

/* Returns false to end the listing.  An entry of BROKER_KIND_OTHER needs a closer look. */
typedef bool (*EachEntry)(void *arg, const char *name, const BrokerFileInfo *info);

/* Call first.  Returns the command line, in UTF-8 where paths are not bytes, or NULL. */
extern char **platform_start(int *argc, char **argv);

/* Calls the program's body in the way that the options ask for, and returns its result. */
extern bool platform_run(const Options *options, bool (*body)(void));

/* Valid until the thread's next call. */
extern const char *platform_error_text(int error);

/* Call before starting a thread.  A request to stop then ends platform_accept with ECANCELED. */
extern int platform_catch_stop(void);

/* Returns a socket, or -1 with *reason set. */
extern int platform_listen(const char *host, const char *port, Endpoint *bound,
						   const char **reason);
extern int platform_accept(int listener, int *socket, Endpoint *peer);

/* Makes every use of the socket, in any thread, fail at once.  It must still be closed. */
extern void platform_cut(int socket);

/* The absolute path, free of links, of a folder that exists. */
extern int platform_real_folder(const char *path, char real[PATH_SIZE]);

/* Opens for reading, without blocking whatever the file has become. */
extern int platform_open(Location location, File *file, BrokerFileInfo *info);
extern int platform_read(File file, uint64_t offset, size_t length, uint8_t *into, size_t *got);
extern void platform_close(File file);
extern int platform_list(Location location, EachEntry each, void *arg);

/*
 * platform_watch_wait returns early for input on the socket, and usually for a change made to
 * the file since platform_watch_file.  Some file systems and ways of writing give no sign.
 */
extern void platform_watch_file(Watch *watch, File file);
extern void platform_watch_wait(const Watch *watch, int socket, long timeout_ms);
extern void platform_watch_end(Watch *watch);

/* Creates a private folder if there is none, and locks it until *lock is closed. */
extern int platform_lock_folder(const char *path, File *lock);

/* Creates a private file, durably, and whole or not at all. */
extern int platform_write_private(const char *folder, const char *name, Bytes content);
extern bool platform_is_private(File file);
extern const char platform_privacy_fix[];

#endif
