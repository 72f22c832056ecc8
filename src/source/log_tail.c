/*
 * log_tail.c
 *		A log file that may be growing: its blocks, and whether where they stop is really its end.
 *
 * A server has many log writes in flight and grows its file in several steps, so for a moment a
 * healthy log can look damaged.  Only what stays wrong is believed.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/process.h"
#include "common/report.h"
#include "common/settings.h"
#include "source/log_tail.h"

#define LOOK_AGAIN_MS 50

LogTail *
log_tail_open(const ServerOptions *options, const char *path)
{
	LogTail *tail = palloc0(sizeof(LogTail));
	Fault fault;

	tail->file = source_file_open(options, path);
	if (!log_cursor_open(&tail->cursor, &tail->file->bytes, palloc0, &fault))
		raise_fault(&fault);
	return tail;
}

Lsn
log_tail_oldest(LogTail *tail)
{
	Fault fault;
	Lsn oldest;

	if (!log_cursor_find_oldest(&tail->cursor, &oldest, &fault))
		raise_fault(&fault);
	return oldest;
}

bool
log_tail_next(LogTail *tail, LogBlock *block)
{
	tail->suspicion.code = FAULT_NONE;
	if (log_cursor_next(&tail->cursor, block, &tail->suspicion) != LOG_BLOCK)
		return false;
	tail->suspected_since = 0;
	return true;
}

bool
log_tail_confirm(LogTail *tail, bool thorough)
{
	TimestampTz now = GetCurrentTimestamp();

	if (tail->suspicion.code == FAULT_NONE &&
		log_cursor_confirm_tail(&tail->cursor, thorough || tail->suspected_since != 0,
								&tail->suspicion))
	{
		tail->suspected_since = 0;
		tail->cursor.watch.data = NULL;
		return true;
	}
	if (fault_info(tail->suspicion.code)->reach == REACH_PASSING ||
		(tail->suspected_since != 0 &&
		 TimestampDifferenceExceeds(tail->suspected_since, now, setting_damage_grace_ms)))
		raise_fault(&tail->suspicion);
	if (tail->suspected_since == 0)
		tail->suspected_since = now;
	return false;
}

bool
log_tail_read(LogTail *tail, LogBlock *block)
{
	while (!log_tail_next(tail, block))
	{
		if (log_tail_confirm(tail, true))
			return false;
		nap(LOOK_AGAIN_MS);
	}
	return true;
}

/* After a confirmation there is nothing to watch until the tail has been read again. */
void
log_tail_wait(LogTail *tail, long timeout_ms)
{
	if (tail->suspected_since != 0 || tail->suspicion.code != FAULT_NONE)
		nap(Min(timeout_ms, LOOK_AGAIN_MS));
	else if (tail->cursor.watch.data != NULL)
		tail->file->wait(tail->file, tail->cursor.watch_offset, tail->cursor.watch, timeout_ms);
}
