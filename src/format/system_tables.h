/*
 * system_tables.h
 *		Where the fields are in the rows of the system base tables.
 *
 * The same rows are read from a data file's pages, and from the log when DDL changes them.
 */
#ifndef SQLCAPTURE_SYSTEM_TABLES_H
#define SQLCAPTURE_SYSTEM_TABLES_H

#include <stdint.h>

typedef enum SystemTable
{
	SYS_RSCOLS = 3,
	SYS_ROWSETS = 5,
	SYS_ALLOCUNITS = 7,
	SYS_FILES = 8,
	SYS_SEOBJVALUES = 9,
	SYS_SCHOBJS = 34,
	SYS_COLPARS = 41,
	SYS_IDXSTATS = 54,
	SYS_ISCOLS = 55,
	SYS_CLSOBJS = 64
} SystemTable;

static inline uint64_t
system_partition(SystemTable table)
{
	return (uint64_t) table << 16 | (table <= SYS_ALLOCUNITS ? 0 : UINT64_C(1) << 48);
}

/* Most of these tables start with the id that they are clustered on. */
#define SYSTEM_ROW_ID 4
#define SYSTEM_KEY_ID 1

#define ALLOCUNITS_KIND 12
#define ALLOCUNITS_OWNER 13
#define ALLOCUNITS_OWNER_END 21
#define ALLOCUNITS_FIRST_IAM 39
#define ALLOCUNITS_FIRST_IAM_FILE 43
#define ALLOCUNITS_SIZE 45

#define ROWSETS_OBJECT 13
#define ROWSETS_INDEX 17
#define ROWSETS_NUMBER_END 25
#define ROWSETS_ROWS 31
#define ROWSETS_COMPRESSION 39
#define ROWSETS_SIZE 39

#define RSCOLS_COLUMN 12
#define RSCOLS_PHYSICAL_ID 16
#define RSCOLS_TYPE 28
#define RSCOLS_COLLATION 32
#define RSCOLS_KEY_ORDINAL 36
#define RSCOLS_STATUS 40
#define RSCOLS_OFFSET 44
#define RSCOLS_KEY_OFFSET 46
#define RSCOLS_NULL_BIT 48
#define RSCOLS_BIT 52
#define RSCOLS_KEY_BIT 53
#define RSCOLS_SIZE 54

#define RSCOLS_IS_DROPPED 0x02
#define RSCOLS_IS_UNIQUIFIER 0x10
#define RSCOLS_IS_SPARSE 0x100
#define RSCOLS_HAS_DEFAULT 0x200

#define FILES_STATUS 4
#define FILES_SIZE 10
#define FILES_IS_LOG 0x40

#define SEOBJVALUES_CLASS 4
#define SEOBJVALUES_PARTITION 5
#define SEOBJVALUES_PHYSICAL_ID 13
#define SEOBJVALUES_SIZE 21
#define SEOBJVALUES_CLASS_DEFAULT 1

#define SCHOBJS_SCHEMA 8
#define SCHOBJS_STATUS 13
#define SCHOBJS_TYPE 17
#define SCHOBJS_STATUS2 44
#define SCHOBJS_NAME 52 /* or a little later */
#define SCHOBJS_SIZE 19

#define SCHOBJS_IS_SHIPPED 0x01
#define SCHOBJS_IS_MEMORY_OPTIMIZED 0x08

#define COLPARS_NUMBER 8
#define COLPARS_COLUMN 10
#define COLPARS_TYPE 14
#define COLPARS_USER_TYPE 15
#define COLPARS_LENGTH 19
#define COLPARS_PRECISION 21
#define COLPARS_SCALE 22
#define COLPARS_COLLATION 23
#define COLPARS_STATUS 27
#define COLPARS_NAME 53 /* or two bytes later */
#define COLPARS_SIZE 31

#define COLPARS_NOT_NULL 0x01
#define COLPARS_IS_COMPUTED 0x10
#define COLPARS_IS_FILESTREAM 0x20

#define IDXSTATS_INDEX 8
#define IDXSTATS_STATUS 12
#define IDXSTATS_TYPE 21
#define IDXSTATS_SIZE 22

#define IDXSTATS_IS_UNIQUE 0x08
#define IDXSTATS_IS_PRIMARY_KEY 0x20

#define ISCOLS_INDEX 8
#define ISCOLS_COLUMN 20
#define ISCOLS_KEY_ORDINAL 24
#define ISCOLS_SIZE 25

#define CLSOBJS_CLASS 4
#define CLSOBJS_ID 5
#define CLSOBJS_SIZE 9
#define CLSOBJS_CLASS_SCHEMA 50

#endif
