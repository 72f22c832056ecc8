/*
 * grid.h
 *		Text in aligned columns.
 */
#ifndef SQLCAPTURE_CLI_GRID_H
#define SQLCAPTURE_CLI_GRID_H

#include <stdio.h>

#define GRID_MAX_COLUMNS 8

typedef struct Grid
{
	const char *alignment; /* '<' or '>' for each column */
	int count;
	FILE *stream;
	char *cells; /* one after another, each with its terminator */
} Grid;

extern void grid_open(Grid *grid, const char *alignment);

/* Fills the next cell, row by row.  The text may be anybody's. */
extern void grid_add(Grid *grid, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fills a row with titles that commas divide. */
extern void grid_add_titles(Grid *grid, const char *titles);

/* Writes it and frees it. */
extern void grid_finish(Grid *grid, FILE *out);

#endif
