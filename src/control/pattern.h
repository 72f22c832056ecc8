/*
 * pattern.h
 *		The patterns that choose a pipeline's tables, such as dbo.* or [Sales].[Order Details].
 */
#ifndef SQLCAPTURE_PATTERN_H
#define SQLCAPTURE_PATTERN_H

typedef struct TablePattern TablePattern;

/* Raises invalid_parameter_value if the text is not a pattern. */
extern TablePattern *pattern_parse(const char *text);

/* The names are in the database's encoding.  Case is ignored. */
extern bool pattern_matches(const TablePattern *pattern, const char *schema, const char *table);

#endif
