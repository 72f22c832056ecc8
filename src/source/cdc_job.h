/*
 * cdc_job.h
 *		What the capture job is known to have scanned, and whether it still runs.
 */
#ifndef SQLCAPTURE_CDC_JOB_H
#define SQLCAPTURE_CDC_JOB_H

#include "datatype/timestamp.h"

#include "tds/cdc.h"

#define JOB_SIGHTINGS 128

/* No commit that was visible at that time lies after this end of the log. */
typedef struct Sighting
{
	Lsn log_end;
	TimestampTz at;
} Sighting;

/* Starts as all zeros. */
typedef struct CaptureJob
{
	Lsn scanned; /* every commit up to here is in the change tables */

	CdcScan last_scan;	  /* as last seen at rest */
	Lsn end_at_last_scan; /* the log's end just before that look */
	Lsn next_scan_covers;

	TimestampTz alive_at;
	bool is_stalled;

	int sighting_count;
	Sighting sightings[JOB_SIGHTINGS];
} CaptureJob;

/* Takes in an answer to a question that was sent at that time.  Shows a stall, or ends it. */
extern void job_observe(CaptureJob *job, const RemoteDatabase *database,
						const CdcProgress *progress, TimestampTz asked_at);

/* Shows the lag of a pipeline that has applied everything up to that LSN. */
extern void job_report_lag(CaptureJob *job, Lsn passed);

extern const char *job_fix(const RemoteDatabase *database);

#endif
