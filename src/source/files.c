/*
 * files.c
 *		A source's file: on the broker's host if the server has a broker, else on ours.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "storage/procsignal.h"
#include "utils/acl.h"

#include "broker/client.h"
#include "common/report.h"
#include "common/settings.h"
#include "source/files.h"

/* A local file is polled, the less often the longer it has been quiet. */
#define SHORTEST_POLL_MS 2
#define LONGEST_POLL_MS 50

typedef struct LocalFile
{
	SourceFile base;
	int descriptor;
	struct stat opened;
	MemoryContextCallback closer;
} LocalFile;

typedef struct BrokerFile
{
	SourceFile base;
	BrokerClient *client;
	MemoryContextCallback closer;
} BrokerFile;

static int
wait_on(int events, pgsocket socket, long timeout_ms)
{
	int occurred =
		WaitLatchOrSocket(MyLatch, events | WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, socket,
						  timeout_ms, PG_WAIT_EXTENSION);

	if (occurred & WL_LATCH_SET)
		ResetLatch(MyLatch);
	return occurred;
}

static bool
local_failure(const LocalFile *file, Fault *fault)
{
	return FAIL(fault,
				errno == ENOENT || errno == ENOTDIR ? FAULT_FILE_MISSING : FAULT_FILE_UNREADABLE,
				"could not read \"%s\": %s", file->base.bytes.name, strerror(errno));
}

static void
local_close(void *arg)
{
	LocalFile *file = arg;

	if (file->descriptor >= 0)
		close(file->descriptor);
	file->descriptor = -1;
}

/* Also notices that the path has come to name another file, and goes over to that. */
static bool
local_size(ByteSource *self, uint64_t *size, Fault *fault)
{
	LocalFile *file = (LocalFile *) self;
	struct stat now;

	if (stat(self->name, &now) != 0)
		return local_failure(file, fault);
	if (!S_ISREG(now.st_mode))
		return FAIL(fault, FAULT_WRONG_FILE_KIND, "\"%s\" is not a regular file", self->name);
	if (file->descriptor < 0 || now.st_ino != file->opened.st_ino ||
		now.st_dev != file->opened.st_dev)
	{
		local_close(file);
		file->descriptor = BasicOpenFile(self->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		if (file->descriptor < 0 || fstat(file->descriptor, &file->opened) != 0)
			return local_failure(file, fault);
	}
	*size = (uint64) now.st_size;
	return true;
}

static bool
local_read(ByteSource *self, uint64_t offset, size_t length, uint8_t *into, size_t *got,
		   Fault *fault)
{
	LocalFile *file = (LocalFile *) self;

	for (*got = 0; *got < length;)
	{
		ssize_t more;

		CHECK_FOR_INTERRUPTS();
		more = pread(file->descriptor, into + *got, length - *got, (off_t) (offset + *got));
		if (more == 0)
			break;
		if (more < 0 && errno != EINTR)
			return local_failure(file, fault);
		*got += Max(more, 0);
	}
	return true;
}

static void
local_wait(SourceFile *self, uint64 offset, Bytes seen, long timeout_ms)
{
	uint8_t *now = palloc(seen.length);
	long interval;
	size_t got;
	Fault fault;

	for (long waited = 0; waited < timeout_ms; waited += interval)
	{
		interval = Min(SHORTEST_POLL_MS + waited / 4, LONGEST_POLL_MS);
		if ((wait_on(0, PGINVALID_SOCKET, interval) & WL_LATCH_SET) ||
			!local_read(&self->bytes, offset, seen.length, now, &got, &fault) ||
			got != seen.length || (got > 0 && memcmp(now, seen.data, got) != 0))
			break;
	}
	pfree(now);
}

static SourceFile *
open_local(Oid role, const char *path)
{
	LocalFile *file = palloc0(sizeof(LocalFile));
	uint64_t size;
	Fault fault;

	if (!has_privs_of_role(role, ROLE_PG_READ_SERVER_FILES))
	{
		fault_set(&fault, FAULT_PATH_NOT_ALLOWED,
				  "reading \"%s\" on the database server takes pg_read_server_files", path);
		raise_fault_with_fix(&fault, "Serve the file through a broker, or grant "
									 "pg_read_server_files to the role.");
	}
	file->base = (SourceFile){{pstrdup(path), local_read, local_size}, local_wait};
	file->descriptor = -1;
	file->closer = (MemoryContextCallback){local_close, file, NULL};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &file->closer);
	if (!local_size(&file->base.bytes, &size, &fault))
		raise_fault(&fault);
	return &file->base;
}

/* An interrupt that raises no error, such as a barrier, must be served without ending the call. */
static BrokerWaitResult
wait_for_broker(int socket, bool for_write, long timeout_ms)
{
	int wanted = for_write ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE;
	int occurred = 0;

	if (!ProcDiePending && !QueryCancelPending)
		occurred = wait_on(wanted, socket, timeout_ms);
	if (ProcDiePending || QueryCancelPending)
		return BROKER_WAIT_CANCELLED;
	if (ProcSignalBarrierPending)
		ProcessProcSignalBarrier();
	if (occurred & WL_LATCH_SET)
		return BROKER_WAIT_WOKEN;
	return occurred & wanted ? BROKER_WAIT_READY : BROKER_WAIT_TIMEOUT;
}

static bool
after_broker_call(bool succeeded)
{
	CHECK_FOR_INTERRUPTS();
	return succeeded;
}

static bool
remote_read(ByteSource *self, uint64_t offset, size_t length, uint8_t *into, size_t *got,
			Fault *fault)
{
	return after_broker_call(
		broker_read(((BrokerFile *) self)->client, self->name, offset, length, into, got, fault));
}

static bool
remote_size(ByteSource *self, uint64_t *size, Fault *fault)
{
	BrokerFileInfo info = {0};
	bool known = broker_stat(((BrokerFile *) self)->client, self->name, &info, fault);

	*size = info.size;
	return after_broker_call(known);
}

static void
remote_wait(SourceFile *self, uint64 offset, Bytes seen, long timeout_ms)
{
	bool changed;
	Fault fault;

	if (!after_broker_call(broker_wait_for_change(((BrokerFile *) self)->client, self->bytes.name,
												  offset, seen, timeout_ms, &changed, &fault)) &&
		fault_info(fault.code)->reach == REACH_PASSING)
		raise_fault(&fault);
}

static void
remote_close(void *arg)
{
	broker_close(((BrokerFile *) arg)->client);
}

static SourceFile *
open_through_broker(const ServerOptions *options, const char *path)
{
	BrokerAddress address = {options->broker_host, options->broker_port,
							 options->broker_fingerprint, options->broker_token,
							 setting_source_timeout_ms};
	BrokerFile *file = palloc0(sizeof(BrokerFile));
	Fault fault;

	if (address.token == NULL)
		raise_problem(FAULT_BROKER_TOKEN,
					  "the role has no user mapping with a broker_token for server \"%s\"",
					  options->name);
	file->base = (SourceFile){{pstrdup(path), remote_read, remote_size}, remote_wait};
	file->closer = (MemoryContextCallback){remote_close, file, NULL};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &file->closer);
	file->client = broker_connect(&address, wait_for_broker, &fault);
	if (!after_broker_call(file->client != NULL))
		raise_fault(&fault);
	return &file->base;
}

SourceFile *
source_file_open(const ServerOptions *options, const char *path)
{
	if (options != NULL && options->broker_host != NULL)
		return open_through_broker(options, path);
	return open_local(options != NULL ? options->role : GetUserId(), path);
}
