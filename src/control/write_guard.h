/*
 * write_guard.h
 *		Refuses local writes to target tables.
 */
#ifndef SQLCAPTURE_WRITE_GUARD_H
#define SQLCAPTURE_WRITE_GUARD_H

extern void write_guard_install(void);

/* Makes every session look again, at commit, at which tables are guarded. */
extern void write_guard_renew(void);

#endif
