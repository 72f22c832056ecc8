/*
 * log_stream.c
 *		Feeds a log file to the capture, and keeps the position with it.
 *
 * Batches end between blocks.  The position keeps a digest of the last block read, so that a log
 * that was replaced by another history of the same database is noticed on resuming.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "apply/batch.h"
#include "common/report.h"
#include "source/log_stream.h"
#include "state/shared.h"

/* Bounds the time between looks at the clock, and at what the user has asked. */
#define BYTES_PER_CHECK ((size_t) 64 * 1024)
#define MOST_BYTES_PER_STEP ((size_t) 64 * 1024 * 1024)

#define IDLE_SAVE_MS 5000
#define CONFIRM_MS 1000

static void
check_same_history(LogStream *stream)
{
	const Position *position = stream->position;
	LogTail *tail = stream->tail;
	LogBlock block;

	if (position->read_digest == 0 || log_file_find(&tail->cursor.file, position->read.vlf) == NULL)
		return;
	log_cursor_seek(&tail->cursor, position->read);
	if (!log_tail_read(tail, &block) || block.digest != position->read_digest)
		raise_problem(FAULT_SOURCE_DIVERGED,
					  "\"%s\" does not hold the log that was applied up to " LSN_FORMAT,
					  tail->file->bytes.name, LSN_ARGS(position->read));
}

LogStream *
log_stream_create(LogTail *tail, Capture *capture)
{
	LogStream *stream = palloc0(sizeof(LogStream));

	stream->tail = tail;
	stream->capture = capture;
	stream->position = capture->position;
	stream->saved_read = stream->position->read;
	check_same_history(stream);
	log_cursor_seek(&tail->cursor, stream->position->restart);
	return stream;
}

static void
capture_block(LogStream *stream, const LogBlock *block)
{
	Position *position = stream->position;
	Lsn last = {block->lsn.vlf, block->lsn.block, (uint16_t) block->record_count};
	Lsn oldest_open;

	for (int slot = 1; slot <= block->record_count; slot++)
	{
		LogRecord record;

		log_block_record(block, slot, &record);
		capture_record(stream->capture, &record);
	}
	if (block->record_count > 0 && !lsn_after(position->read, last))
	{
		position->read = last;
		position->read_digest = block->digest;
	}
	oldest_open = transactions_oldest(stream->capture->transactions);
	position->restart = lsn_is_set(oldest_open) ? oldest_open : stream->tail->cursor.next;
}

static void
commit_if_worthwhile(LogStream *stream)
{
	TimestampTz now = GetCurrentTimestamp();
	bool is_overdue = lsn_after(stream->position->read, stream->saved_read) &&
					  (stream->tail->suspicion.code != FAULT_NONE ||
					   TimestampDifferenceExceeds(stream->saved_at, now, IDLE_SAVE_MS));

	if (!batch_is_open() && !is_overdue)
		return;
	batch_commit(stream->position, false);
	stream->saved_read = stream->position->read;
	stream->saved_at = now;

	shared_lock();
	my_slot->activity.spilled_bytes = transactions_spilled_bytes(stream->capture->transactions);
	shared_unlock();
}

bool
log_stream_advance(LogStream *stream)
{
	size_t unchecked = 0;
	LogBlock block;

	for (size_t done = 0; done < MOST_BYTES_PER_STEP; done += block.size)
	{
		stream->at_tail = !log_tail_next(stream->tail, &block);
		if (stream->at_tail)
			break;
		capture_block(stream, &block);
		unchecked += block.size;
		if (unchecked < BYTES_PER_CHECK)
			continue;
		unchecked = 0;
		if (batch_is_due())
			break;
	}
	commit_if_worthwhile(stream);
	return stream->at_tail;
}

bool
log_stream_confirm(LogStream *stream, bool thorough)
{
	TimestampTz now = GetCurrentTimestamp();
	LogTail *tail = stream->tail;

	if (!thorough && tail->suspicion.code == FAULT_NONE && tail->suspected_since == 0 &&
		!TimestampDifferenceExceeds(stream->confirmed_at, now, CONFIRM_MS))
		return true;
	if (!log_tail_confirm(tail, thorough))
	{
		commit_if_worthwhile(stream);
		return false;
	}
	stream->confirmed_at = now;
	return true;
}
