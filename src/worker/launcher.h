/*
 * launcher.h
 *		The process that starts a worker for each pipeline that should be running.
 */
#ifndef SQLCAPTURE_LAUNCHER_H
#define SQLCAPTURE_LAUNCHER_H

extern void launcher_register(void);

extern PGDLLEXPORT void sqlcapture_launcher_main(Datum argument);
extern PGDLLEXPORT void sqlcapture_scanner_main(Datum database);

#endif
