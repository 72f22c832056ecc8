/*
 * live_checks.c
 *		The requirements of a live source, each with the T-SQL that meets it.
 */
#include "postgres.h"

#include "common/report.h"
#include "source/live_checks.h"

#define BUILD_2016_SP2 5026

typedef struct Checker
{
	TdsConnection *connection;
	RemoteDatabase database;
	List **findings;
	bool log_is_encrypted;
	List *obstacles;
} Checker;

static void
require(Checker *checker, const char *requirement, bool met, const char *detail, const char *fix)
{
	if (met)
		finding_ok(checker->findings, requirement, NULL, detail);
	else
		finding_error(checker->findings, requirement, NULL, FAULT_SOURCE_UNSUPPORTED, detail, fix);
}

static char *
alter_database(const RemoteDatabase *database, const char *change)
{
	return psprintf("ALTER DATABASE %s %s;", tsql_name(database->name), change);
}

static char *
grant_in_database(const RemoteDatabase *database, const char *permission)
{
	return psprintf("USE %s; GRANT %s TO %s;", tsql_name(database->name), permission,
					tsql_name(database->user));
}

static bool
is_fully_logged(const RemoteDatabase *database)
{
	return strcmp(database->recovery_model, "FULL") == 0;
}

static bool
is_durable(const RemoteDatabase *database)
{
	return strcmp(database->delayed_durability, "DISABLED") == 0;
}

static void
read_database(void *arg)
{
	Checker *checker = arg;

	remote_database(checker->connection, &checker->database);
}

static void
check_connection(Checker *checker, const ServerOptions *options)
{
	finding_ok(checker->findings, "login", NULL,
			   psprintf("login \"%s\" may enter database \"%s\"", checker->database.login,
						checker->database.name));
	if (pg_strcasecmp(options->encryption, "prefer") == 0)
		finding_warning(checker->findings, "certificate", NULL,
						"the connection is encrypted, but the server's certificate is not checked",
						"Set the server option encryption to 'require', and ca_file to the "
						"certificate's issuer.");
	else
		finding_ok(checker->findings, "certificate", NULL,
				   "the server's certificate and host name are verified");
}

static bool
check_version(Checker *checker)
{
	const RemoteDatabase *database = &checker->database;
	bool recent = database->major_version > SQL_SERVER_2016 ||
				  (database->major_version == SQL_SERVER_2016 && database->build >= BUILD_2016_SP2);

	require(checker, "version", recent && !database->hosted,
			psprintf("the server is SQL Server %s, %s", database->version, database->edition),
			database->hosted ? "No broker can reach this service's log. Use foreign tables."
							 : "Upgrade to SQL Server 2016 SP2 or later.");
	return recent && !database->hosted;
}

static char *
remove_extra_log_files(const RemoteDatabase *database)
{
	StringInfoData fix;
	ListCell *cell;

	initStringInfo(&fix);
	foreach(cell, database->extra_log_files)
		appendStringInfo(
			&fix, "%s ",
			alter_database(database, psprintf("REMOVE FILE %s", tsql_name(lfirst(cell)))));
	appendStringInfoString(&fix, "-- if a file is still in use, back up the log and try again");
	return fix.data;
}

static void
check_logging(Checker *checker)
{
	const RemoteDatabase *database = &checker->database;

	require(checker, "recovery-model", is_fully_logged(database),
			psprintf("the recovery model is %s", database->recovery_model),
			alter_database(database, "SET RECOVERY FULL"));
	require(checker, "backup-chain", database->has_backup_chain,
			database->has_backup_chain
				? "a full backup has started the log chain"
				: "no full backup in FULL recovery has started the log chain, so the log is reused "
				  "at each checkpoint",
			psprintf("BACKUP DATABASE %s TO DISK = %s; -- in the server's backup folder",
					 tsql_name(database->name), tsql_string(psprintf("%s.bak", database->name))));
	require(checker, "delayed-durability", is_durable(database),
			psprintf("delayed durability is %s", database->delayed_durability),
			alter_database(database, "SET DELAYED_DURABILITY = DISABLED"));
	require(checker, "one-log-file", database->log_file_count == 1,
			database->log_file_count == 1
				? "the database has one log file"
				: psprintf("the database has %d log files", database->log_file_count),
			remove_extra_log_files(database));
}

static void
check_versioning(Checker *checker)
{
	const RemoteDatabase *database = &checker->database;

	finding_ok(checker->findings, "row-versioning", NULL,
			   psprintf("row versioning is %s; it is not required, since rows are read with locks",
						database->row_versioning ? "on" : "off"));
	if (database->accelerated_recovery)
		finding_warning(checker->findings, "accelerated-recovery", NULL,
						"accelerated database recovery is on, so every updated row is read again",
						alter_database(database, "SET ACCELERATED_DATABASE_RECOVERY = OFF"));
	else
		finding_ok(checker->findings, "accelerated-recovery", NULL,
				   "accelerated database recovery is off");
}

/* The documented permissions have changed between builds, so the query itself is the test. */
static bool
check_permission(Checker *checker, const char *requirement, void (*probe)(void *), const char *what,
				 const char *grant)
{
	Finding *failure;

	if (finding_try(checker->findings, requirement, probe, checker))
	{
		finding_ok(checker->findings, requirement, NULL, psprintf("the login may read %s", what));
		return true;
	}
	failure = llast(*checker->findings);
	if (failure->code == FAULT_PERMISSION_MISSING)
	{
		failure->detail = psprintf("the login may not read %s", what);
		failure->fix = grant;
	}
	return false;
}

static void
probe_server_state(void *arg)
{
	Checker *checker = arg;

	(void) remote_oldest_open_transaction(checker->connection);
	(void) remote_log_end(checker->connection);
}

static void
probe_log_encryption(void *arg)
{
	Checker *checker = arg;

	checker->log_is_encrypted = remote_log_is_encrypted(checker->connection, &checker->database);
}

static void
probe_layouts(void *arg)
{
	remote_probe_layouts(((Checker *) arg)->connection);
}

static void
check_log_permissions(Checker *checker)
{
	const RemoteDatabase *database = &checker->database;
	bool granular = database->major_version >= SQL_SERVER_2022;
	char *server_grant = psprintf("USE master; GRANT VIEW SERVER %sSTATE TO %s;",
								  granular ? "PERFORMANCE " : "", tsql_name(database->login));

	(void) check_permission(checker, "server-state", probe_server_state,
							"the log's end and the open transactions", server_grant);
	(void) check_permission(checker, "database-state", probe_log_encryption, "the state of the log",
							granular ? grant_in_database(database, "VIEW DATABASE STATE")
									 : server_grant);
}

static void
check_catalog_permissions(Checker *checker)
{
	const RemoteDatabase *database = &checker->database;

	(void) check_permission(
		checker, "row-layouts", probe_layouts, "the layout of rows",
		grant_in_database(database, "SELECT ON sys.system_internals_partition_columns"));
	if (database->sees_definitions)
		finding_ok(checker->findings, "security-policies", NULL,
				   "the login sees every row-level security policy");
	else
		finding_warning(checker->findings, "security-policies", NULL,
						"the login does not see row-level security policies, so one could hide "
						"rows from it unnoticed",
						grant_in_database(database, "VIEW DEFINITION"));
}

static void
check_encryption(Checker *checker)
{
	const RemoteDatabase *database = &checker->database;

	if (database->encrypted)
		finding_error(checker->findings, "no-tde", NULL, FAULT_ENCRYPTION_ENABLED,
					  "the database uses Transparent Data Encryption, which encrypts its log",
					  alter_database(database, "SET ENCRYPTION OFF"));
	else if (checker->log_is_encrypted)
		finding_error(checker->findings, "no-tde", NULL, FAULT_ENCRYPTION_ENABLED,
					  "Transparent Data Encryption is off, but part of the log is still encrypted",
					  "Let decryption finish, then back up the log until that part is truncated.");
	else
		finding_ok(checker->findings, "no-tde", NULL, "Transparent Data Encryption is off");
}

void
live_check_server(TdsConnection *connection, const ServerOptions *options, List **findings)
{
	Checker checker = {.connection = connection, .findings = findings};

	if (!finding_try(findings, "version", read_database, &checker))
	{
		/* Before 2014 even the settings cannot be read. */
		if (checker.database.major_version > 0 && checker.database.major_version < SQL_SERVER_2016)
			(void) check_version(&checker);
		return;
	}
	check_connection(&checker, options);
	if (check_version(&checker))
		check_log_permissions(&checker);
	check_catalog_permissions(&checker);
	check_logging(&checker);
	check_encryption(&checker);
	check_versioning(&checker);
}

static void
read_access(void *arg)
{
	Checker *checker = arg;

	read_database(checker);
	checker->obstacles = remote_access(checker->connection);
}

static void
report_obstacle(Checker *checker, const TableDef *table, const Obstacle *obstacle)
{
	const RemoteDatabase *database = &checker->database;
	const char *permission = obstacle->kind == OBSTACLE_NO_SELECT ? "SELECT" : "VIEW DEFINITION";

	if (obstacle->kind == OBSTACLE_ROW_FILTER)
		finding_error(checker->findings, "row-level-security", table, FAULT_TABLE_UNSUPPORTED,
					  psprintf("security policy %s filters its rows, so a query and the log would "
							   "disagree",
							   obstacle->name),
					  psprintf("USE %s; ALTER SECURITY POLICY %s WITH (STATE = OFF); -- for every "
							   "user; or leave the table out",
							   tsql_name(database->name), obstacle->name));
	else if (obstacle->kind == OBSTACLE_MASK)
		finding_error(
			checker->findings, "masked-columns", table, FAULT_PERMISSION_MISSING,
			psprintf("column %s is masked, so the login would read false values", obstacle->name),
			grant_in_database(database, "UNMASK"));
	else
		finding_error(checker->findings, "table-permissions", table, FAULT_PERMISSION_MISSING,
					  psprintf("the login lacks %s on the table", permission),
					  grant_in_database(database, psprintf("%s ON OBJECT::%s", permission,
														   tsql_table_name(table))));
}

static void
check_access(Checker *checker, const TableDef *table)
{
	int before = list_length(*checker->findings);
	ListCell *cell;

	foreach(cell, checker->obstacles)
	{
		const Obstacle *obstacle = lfirst(cell);

		if (obstacle->object_id == table->object_id)
			report_obstacle(checker, table, obstacle);
	}
	if (list_length(*checker->findings) == before)
		finding_ok(checker->findings, "table-permissions", table,
				   "the login may read the table, with no mask or filter in sight");
}

static void
check_row_key(Checker *checker, const TableDef *table)
{
	for (int i = 0; i < table->column_count; i++)
	{
		if (table->columns[i].key_ordinal > 0)
		{
			finding_ok(checker->findings, "row-key", table, "the table has a row key");
			return;
		}
	}
	finding_warning(
		checker->findings, "row-key", table,
		"the table has no primary key and no usable unique index, so its rows are slower "
		"to load and to follow",
		"Add a primary key, or an unfiltered unique index on NOT NULL columns.");
}

void
live_check_tables(TdsConnection *connection, List *table_defs, List **findings)
{
	Checker checker = {.connection = connection, .findings = findings};
	bool knows_access =
		table_defs != NIL && finding_try(findings, "table-permissions", read_access, &checker);
	ListCell *cell;

	foreach(cell, table_defs)
	{
		if (knows_access)
			check_access(&checker, lfirst(cell));
		check_row_key(&checker, lfirst(cell));
	}
}

void
live_check_posture(const RemoteDatabase *database)
{
	if (database->encrypted)
		raise_problem(FAULT_ENCRYPTION_ENABLED,
					  "Transparent Data Encryption was turned on for database \"%s\"",
					  database->name);
	if (!is_fully_logged(database))
		raise_problem(FAULT_POSTURE_CHANGED, "the recovery model of database \"%s\" is now %s",
					  database->name, database->recovery_model);
	if (!is_durable(database))
		raise_problem(FAULT_POSTURE_CHANGED, "delayed durability of database \"%s\" is now %s",
					  database->name, database->delayed_durability);
	if (database->log_file_count != 1)
		raise_problem(FAULT_POSTURE_CHANGED, "database \"%s\" now has %d log files", database->name,
					  database->log_file_count);
}
