/*
 * live_source.c
 *		Mode "log" on a running server: changes from its log file, and rows from its queries.
 *
 * This file connects, checks and picks the starting point; live_stream.c does the running.
 */
#include "postgres.h"

#include "apply/batch.h"
#include "capture/live_rows.h"
#include "common/report.h"
#include "source/chunks.h"
#include "source/live_checks.h"
#include "source/live_source.h"
#include "source/live_stream.h"

typedef struct LiveSource
{
	Source base;
	TdsConnection *connection;
	MemoryContextCallback releaser;
	RemoteDatabase database;
	LogTail *log;

	LiveStream *stream; /* in the pipeline's worker */
	List *to_load;		/* LiveTables, in a process that loads */
	bool has_listed_loads;
} LiveSource;

static void
release_connection(void *arg)
{
	tds_release(arg);
}

static TdsConnection *
connection_of(LiveSource *source)
{
	if (source->connection == NULL)
	{
		source->connection = tds_acquire(source->base.options);
		tds_keep(source->connection);
		source->releaser = (MemoryContextCallback){release_connection, source->connection, NULL};
		MemoryContextRegisterResetCallback(source->base.context, &source->releaser);
	}
	return source->connection;
}

static const RemoteDatabase *
database_of(LiveSource *source)
{
	if (source->database.identity == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(source->base.context);
		RemoteDatabase database;

		remote_database(connection_of(source), &database);
		source->database = database;
		MemoryContextSwitchTo(previous);
	}
	return &source->database;
}

/* Option log_file is for a broker that sees the file under another path than the server does. */
static LogTail *
log_of(LiveSource *source)
{
	const ServerOptions *options = source->base.options;

	if (source->log == NULL)
	{
		const char *path =
			options->log_file != NULL ? options->log_file : database_of(source)->log_path;
		MemoryContext previous = MemoryContextSwitchTo(source->base.context);

		if (options->broker_host == NULL && options->log_file == NULL)
		{
			Fault fault;

			fault_set(&fault, FAULT_SOURCE_UNSUPPORTED,
					  "server \"%s\" has no broker to read \"%s\" through", options->name, path);
			raise_fault_with_fix(&fault,
								 "Run sqlcapture-broker on the SQL Server host, and set the "
								 "server options broker_host and broker_fingerprint. If that "
								 "host is this one, you can set log_file instead.");
		}
		source->log = log_tail_open(options, path);
		MemoryContextSwitchTo(previous);
	}
	return source->log;
}

static List *
describe(Source *base, bool with_layouts)
{
	return remote_describe(connection_of((LiveSource *) base), with_layouts);
}

/*
 * Any transaction that commits after the second look at the log's end began after the first, or was
 * open in between.  One that committed earlier is waited for by the load's locks.
 */
static Lsn
choose_start(Source *base, const Stream *stream, Lsn *restart)
{
	TdsConnection *connection = connection_of((LiveSource *) base);
	Lsn oldest_open;

	if (stream->pipeline->from_oldest)
		raise_problem(
			FAULT_SOURCE_UNSUPPORTED,
			"start_at \"oldest\" is for a server with no host; create the pipeline without it");
	*restart = remote_log_end(connection);
	oldest_open = remote_oldest_open_transaction(connection);
	if (lsn_is_set(oldest_open))
		*restart = lsn_min(*restart, oldest_open);
	return remote_log_end(connection);
}

static void
try_login(void *arg)
{
	(void) database_of(arg);
}

static void
try_log(void *arg)
{
	(void) log_of(arg);
}

/* The file has no name of its database that a query could confirm, but it must have its log. */
static void
try_log_end(void *arg)
{
	LiveSource *source = arg;
	Lsn end = remote_log_end(connection_of(source));
	LogCursor *cursor = &source->log->cursor;
	LogBlock block;
	Fault fault;

	if (!log_file_survey(&cursor->file, &fault))
		raise_fault(&fault);
	log_cursor_seek(cursor, end);
	if (log_file_find(&cursor->file, end.vlf) == NULL ||
		(!log_tail_next(source->log, &block) && !log_cursor_confirm_tail(cursor, false, &fault) &&
		 !log_tail_next(source->log, &block)))
	{
		fault_set(&fault, FAULT_WRONG_DATABASE,
				  "\"%s\" does not hold the end of the server's log, " LSN_FORMAT,
				  source->log->file->bytes.name, LSN_ARGS(end));
		raise_fault_with_fix(&fault, fault_info(FAULT_LOG_FILE_BEHIND)->fix);
	}
}

static void
check(Source *base, const Pipeline *pipeline, List **findings)
{
	LiveSource *source = (LiveSource *) base;
	List *of_log_end = NIL;

	if (pipeline->from_oldest)
		finding_error(findings, "start-at", NULL, FAULT_SOURCE_UNSUPPORTED,
					  "start_at \"oldest\" is for a server with no host",
					  "Create the pipeline with start_at => 'load'.");
	if (!finding_try(findings, "connection", try_login, source))
		return;
	live_check_server(source->connection, base->options, findings);
	if (!finding_try(findings, "log-file", try_log, source))
		return;

	/* If the login may not ask where the log ends, that is a finding already. */
	if (finding_try(&of_log_end, "log-file", try_log_end, source) ||
		((Finding *) linitial(of_log_end))->code == FAULT_PERMISSION_MISSING)
		finding_ok(findings, "log-file", NULL,
				   psprintf("\"%s\" can be read", source->log->file->bytes.name));
	else
		*findings = list_concat(*findings, of_log_end);
}

static void
check_tables(Source *base, List *defs, List **findings)
{
	live_check_tables(connection_of((LiveSource *) base), defs, findings);
}

static char *
identity(Source *base)
{
	return database_of((LiveSource *) base)->identity;
}

static void
admit(Source *base, const Stream *stream, TrackedTable *table)
{
	table->layout_lsn = table->start_lsn;
	chunks_begin(table);
}

static void
resume(Source *base, Stream *stream)
{
	LiveSource *source = (LiveSource *) base;

	live_check_posture(database_of(source));
	if (!lsn_is_set(stream->position.restart))
		stream->position.read = choose_start(base, stream, &stream->position.restart);
	source->stream = live_stream_create(source->connection, log_of(source), stream);
}

static SourceStep
step(Source *base)
{
	return live_stream_step(((LiveSource *) base)->stream);
}

static void
mark(Source *base)
{
	live_stream_mark(((LiveSource *) base)->stream);
}

static bool
needs_loaders(Source *base)
{
	return live_stream_is_loading(((LiveSource *) base)->stream);
}

/* Tables are taken in order, so that processes share a large one and finish it before the next. */
static bool
load_chunk(Source *base, Stream *stream)
{
	LiveSource *source = (LiveSource *) base;
	ListCell *cell;

	if (!source->has_listed_loads)
	{
		foreach(cell, followed_create(stream->tables)->tables)
		{
			FollowedTable *followed = lfirst(cell);

			if (followed->table->state == TABLE_LOADING)
				source->to_load = lappend(source->to_load, live_table_create(followed, NULL));
		}
		source->has_listed_loads = true;
	}
	while (source->to_load != NIL && !chunks_work(connection_of(source), linitial(source->to_load)))
		source->to_load = list_delete_first(source->to_load);
	source->has_listed_loads = source->to_load != NIL;
	return source->has_listed_loads;
}

static void
wait_for_log(Source *base, long timeout_ms)
{
	live_stream_wait(((LiveSource *) base)->stream, timeout_ms);
}

static const SourceMethods live_methods = {
	.mode = "log",
	.describe = describe,
	.check = check,
	.check_tables = check_tables,
	.choose_start = choose_start,
	.identity = identity,
	.admit = admit,
	.resume = resume,
	.step = step,
	.mark = mark,
	.needs_loaders = needs_loaders,
	.load_chunk = load_chunk,
	.wait = wait_for_log,
};

Source *
live_source_create(void)
{
	LiveSource *source = palloc0(sizeof(LiveSource));

	source->base.methods = &live_methods;
	return &source->base;
}
