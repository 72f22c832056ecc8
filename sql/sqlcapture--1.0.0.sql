\echo Use "CREATE EXTENSION sqlcapture" to load this file. \quit

-- Whoever owns the schema can put tables of their own in place of ours, and workers trust those.
DO $$
BEGIN
	IF NOT (SELECT rolsuper FROM pg_catalog.pg_roles AS r JOIN pg_catalog.pg_namespace AS n
			ON n.nspowner = r.oid WHERE nspname = 'sqlcapture'::pg_catalog.name) THEN
		RAISE insufficient_privilege USING MESSAGE = 'schema "sqlcapture" must belong to a superuser',
			HINT = 'Drop or rename the schema. CREATE EXTENSION makes its own.';
	END IF;
END
$$;

GRANT USAGE ON SCHEMA sqlcapture TO PUBLIC;

-- Fixed-width hex under the C collation sorts in log order, with no operator on the search path.
CREATE DOMAIN sqlcapture.lsn AS pg_catalog.text COLLATE pg_catalog."C"
	CONSTRAINT spelled_as_by_to_lsn CHECK (VALUE ~ '^[0-9a-f]{8}:[0-9a-f]{8}:[0-9a-f]{4}$');

CREATE FUNCTION sqlcapture.to_lsn(spelling text) RETURNS sqlcapture.lsn
	AS 'MODULE_PATHNAME', 'sqlcapture_to_lsn' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION sqlcapture.validator(options text[], catalog oid) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_validator' LANGUAGE C STRICT;

CREATE FUNCTION sqlcapture.fdw_handler() RETURNS fdw_handler
	AS 'MODULE_PATHNAME', 'sqlcapture_fdw_handler' LANGUAGE C STRICT;

CREATE FOREIGN DATA WRAPPER sqlcapture
	HANDLER sqlcapture.fdw_handler VALIDATOR sqlcapture.validator;

--
-- Stored state.  Workers run as replicas, where foreign keys do nothing, so there are none.
--

-- The format of these tables, which the library checks.  Each pipeline has it too, for its position
-- and its side tables, because a dump carries those into other installations.
CREATE FUNCTION sqlcapture.stored_format() RETURNS integer LANGUAGE sql STABLE RETURN 1;

CREATE TABLE sqlcapture.pipeline (
	id serial PRIMARY KEY,
	name text NOT NULL UNIQUE,
	server text NOT NULL,
	owner regrole NOT NULL,
	stored_format integer NOT NULL DEFAULT sqlcapture.stored_format(),
	mode text NOT NULL,
	mode_reason text,				-- null unless "auto" has chosen the mode
	table_patterns text[],
	target_schema text,
	names text NOT NULL,
	start_at text NOT NULL,
	history boolean NOT NULL,
	on_ddl text NOT NULL DEFAULT 'follow' CHECK (on_ddl IN ('follow', 'quarantine')),
	on_new_table text NOT NULL DEFAULT 'add' CHECK (on_new_table IN ('add', 'ignore')),
	on_problem text NOT NULL DEFAULT 'heal' CHECK (on_problem IN ('heal', 'quarantine')),
	local_writes text NOT NULL DEFAULT 'refuse' CHECK (local_writes IN ('refuse', 'allow')),
	verify_every interval,
	schema_census text,				-- of the source's tables, when build_schema last ended
	cut_over_at timestamptz
);

-- Not dumped, so that a restored pipeline is stopped.
CREATE TABLE sqlcapture.pipeline_intent (
	pipeline_id integer PRIMARY KEY,
	intent text NOT NULL CHECK (intent IN ('started', 'paused', 'halted'))
);

-- Rewritten by every batch, so narrow, and with no index on what changes.
CREATE TABLE sqlcapture.pipeline_position (
	pipeline_id integer PRIMARY KEY,
	applied_lsn text COLLATE pg_catalog."C",
	read_lsn text COLLATE pg_catalog."C",
	restart_lsn text COLLATE pg_catalog."C",
	read_digest bigint NOT NULL,
	source_identity text NOT NULL,
	changes_applied bigint NOT NULL,
	source_lookups bigint NOT NULL,
	rows_ahead bigint NOT NULL,
	source_history text
) WITH (fillfactor = 10);

CREATE TABLE sqlcapture.source_table (
	id serial PRIMARY KEY,
	pipeline_id integer NOT NULL,
	source_schema text NOT NULL,
	source_table text NOT NULL,
	state text NOT NULL DEFAULT 'loading'
		CHECK (state IN ('loading', 'current', 'partial', 'quarantined', 'refused', 'dropped',
			'removed')),
	generation integer NOT NULL DEFAULT 1,
	target regclass UNIQUE,
	target_is_ours boolean NOT NULL DEFAULT false,
	object_id integer,				-- null until this generation's layout is stored
	start_lsn sqlcapture.lsn,		-- later commits are applied
	layout_lsn sqlcapture.lsn,		-- the layout holds here
	births_missing integer NOT NULL DEFAULT 0,
	streaming_lsn sqlcapture.lsn,	-- until here, the log's rows are older than the layout
	restart_lsn sqlcapture.lsn,		-- of a quarantined table: where a retry reads the log from
	renewal text CHECK (renewal IN ('layout', 'after rebuild', 'rows')),
	renewal_code text,
	renewal_cause text,
	is_healing boolean NOT NULL DEFAULT false,
	fresh_copy regclass,
	rows_estimated bigint NOT NULL DEFAULT 0,
	rows_loaded bigint NOT NULL DEFAULT 0,
	load_began timestamptz,
	history_after sqlcapture.lsn,	-- history is kept of later commits
	verified_at timestamptz,
	partition_digest text,			-- in mode cdc: of the partitions that were loaded
	own_rows bytea,					-- of a file source: the system rows that describe it
	UNIQUE (pipeline_id, source_schema, source_table)
);

CREATE TABLE sqlcapture.table_setting (
	table_id integer PRIMARY KEY,
	target_schema text,
	target_name text,
	row_filter text,
	on_bad_text text NOT NULL DEFAULT 'quarantine' CHECK (on_bad_text IN ('quarantine', 'replace')),
	writable_generation integer NOT NULL DEFAULT 0	-- the last that local writes may have changed
);

CREATE TABLE sqlcapture.column_setting (
	table_id integer NOT NULL,
	name text NOT NULL,
	object_id integer NOT NULL,
	column_id integer NOT NULL,
	target_type text	-- null if the column is excluded
);
CREATE INDEX ON sqlcapture.column_setting (table_id);

CREATE TABLE sqlcapture.source_column (
	table_id integer,
	ordinal integer,
	column_id integer NOT NULL,
	name text NOT NULL,
	type_name text NOT NULL,
	type_id integer NOT NULL,
	length integer NOT NULL,
	precision integer NOT NULL,
	scale integer NOT NULL,
	code_page integer NOT NULL,
	nullable boolean NOT NULL,
	key_ordinal integer NOT NULL,
	target_column text NOT NULL,
	key_descending boolean NOT NULL,
	collation_name text,
	PRIMARY KEY (table_id, ordinal)
);

CREATE TABLE sqlcapture.source_partition (
	table_id integer,
	ordinal integer,
	partition_id bigint NOT NULL,
	clustered boolean NOT NULL,
	in_row_unit bigint NOT NULL,
	lob_unit bigint NOT NULL,
	overflow_unit bigint NOT NULL,
	has_lob_pages boolean NOT NULL,
	has_overflow_pages boolean NOT NULL,
	PRIMARY KEY (table_id, ordinal)
);

CREATE TABLE sqlcapture.stored_column (
	table_id integer,
	partition_ordinal integer,
	ordinal integer,
	column_id integer NOT NULL,
	type_id integer NOT NULL,
	length integer NOT NULL,
	row_offset integer NOT NULL,
	row_bit integer NOT NULL,
	null_bit integer NOT NULL,
	key_ordinal integer NOT NULL,
	key_offset integer NOT NULL,
	key_bit integer NOT NULL,
	dropped boolean NOT NULL,
	uniquifier boolean NOT NULL,
	sparse boolean NOT NULL,
	absent_value bytea,
	PRIMARY KEY (table_id, partition_ordinal, ordinal)
);

-- The load of a table from a live server.  Keys are packed.
CREATE TABLE sqlcapture.table_load (
	table_id integer PRIMARY KEY,
	planned_through bytea,
	all_planned boolean NOT NULL DEFAULT false,
	finished boolean NOT NULL DEFAULT false
);

-- A chunk is deleted by the transaction that loads its rows.
CREATE TABLE sqlcapture.load_chunk (
	id bigserial PRIMARY KEY,
	table_id integer NOT NULL,
	after_key bytea,
	through_key bytea
);

-- Table 0 is the source as a whole.
CREATE TABLE sqlcapture.problem (
	pipeline_id integer,
	table_id integer,
	code text NOT NULL,
	detail text NOT NULL,
	fix text NOT NULL,
	since timestamptz NOT NULL DEFAULT pg_catalog.now(),
	PRIMARY KEY (pipeline_id, table_id)
);

CREATE TABLE sqlcapture.event (
	id bigserial,
	pipeline_id integer,
	at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
	role text NOT NULL,
	source_schema text,
	source_table text,
	kind text NOT NULL,
	detail text NOT NULL,
	PRIMARY KEY (pipeline_id, id)
);

-- A version of a row.  Values are in text form, by the source's column id.
CREATE TABLE sqlcapture.change (
	table_id integer NOT NULL,
	commit_lsn text COLLATE pg_catalog."C" NOT NULL,
	ordinal bigserial,
	commit_time timestamptz NOT NULL,
	operation text NOT NULL,
	is_exact boolean NOT NULL,
	old_key bytea,
	new_key bytea,
	old_values text[],
	new_values text[]
);
CREATE INDEX ON sqlcapture.change (table_id, commit_lsn, new_key);

CREATE TABLE sqlcapture.change_commit (
	pipeline_id integer,
	commit_lsn text COLLATE pg_catalog."C",
	commit_time timestamptz NOT NULL,
	recorded_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
	PRIMARY KEY (pipeline_id, commit_lsn)
);
CREATE INDEX ON sqlcapture.change_commit (pipeline_id, commit_time);

-- A comparison under way: of the source's rows, then the target's keys, then the suspects.
-- It and its suspects name files, blocks and row versions, so they are not dumped.
CREATE TABLE sqlcapture.verification (
	table_id integer PRIMARY KEY,
	stage text NOT NULL DEFAULT 'source' CHECK (stage IN ('source', 'target', 'suspects')),
	source_key bytea,
	target_file oid,
	target_block bigint NOT NULL DEFAULT 0,
	look integer NOT NULL DEFAULT 0,
	rows_done bigint NOT NULL DEFAULT 0
);

-- A difference that may only be in flight; see verify/sightings.c.
CREATE TABLE sqlcapture.suspect (
	table_id integer,
	source_key bytea,
	fingerprint bytea,
	look integer NOT NULL,
	row_version text,
	unmoved integer NOT NULL DEFAULT 0,
	PRIMARY KEY (table_id, source_key, fingerprint)
);
CREATE INDEX ON sqlcapture.suspect (table_id, look, source_key);

CREATE TABLE sqlcapture.difference (
	table_id integer NOT NULL,
	source_key bytea,				-- null where rows are compared as a whole
	key text NOT NULL,
	kind text NOT NULL CHECK (kind IN ('wrong', 'missing', 'extra')),
	source_column text,
	source_value text,
	target_value text,
	found_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp()
);
CREATE INDEX ON sqlcapture.difference (table_id);

-- What the source has besides rows.  The action is what follows ALTER TABLE or CREATE INDEX ... ON.
CREATE TABLE sqlcapture.schema_item (
	id serial PRIMARY KEY,
	pipeline_id integer NOT NULL,
	table_id integer,
	kind text NOT NULL,
	source_schema text NOT NULL,
	name text NOT NULL,
	definition text,
	target_name text,
	action text,
	is_built boolean NOT NULL DEFAULT false,	-- of an index
	needs integer,					-- the table whose unique indexes a foreign key may need
	reason text						-- why it is not migrated
);
CREATE INDEX ON sqlcapture.schema_item (pipeline_id);

-- Side tables.  C code reads them by column position, and knows their indexes by name.

CREATE TABLE sqlcapture.row_image (
	table_id integer,
	identity bytea,
	image bytea NOT NULL,
	locator bytea,
	CONSTRAINT row_image_first PRIMARY KEY (table_id, identity)
);

CREATE TABLE sqlcapture.lob_fragment (
	table_id integer,
	row_id bytea,
	owner bytea NOT NULL,
	fragment bytea NOT NULL,
	CONSTRAINT lob_fragment_first PRIMARY KEY (table_id, row_id)
);
CREATE INDEX lob_fragment_second ON sqlcapture.lob_fragment (table_id, owner);

CREATE TABLE sqlcapture.pending_row (
	table_id integer,
	address bytea,
	stage bytea NOT NULL,
	detail bytea NOT NULL,
	CONSTRAINT pending_row_first PRIMARY KEY (table_id, address)
);
CREATE INDEX pending_row_second ON sqlcapture.pending_row (table_id, stage);

CREATE TABLE sqlcapture.row_address (
	table_id integer NOT NULL,
	address bytea NOT NULL,
	locator bytea NOT NULL
);
CREATE INDEX row_address_first ON sqlcapture.row_address (table_id, address);
CREATE INDEX row_address_second ON sqlcapture.row_address (table_id, locator);

CREATE TABLE sqlcapture.forwarded_row (
	table_id integer,
	place bytea,
	home bytea NOT NULL,
	CONSTRAINT forwarded_row_first PRIMARY KEY (table_id, place)
);
CREATE INDEX forwarded_row_second ON sqlcapture.forwarded_row (table_id, home);

CREATE TABLE sqlcapture.row_alias (
	table_id integer NOT NULL,
	alias bytea NOT NULL,
	address bytea NOT NULL
);
CREATE INDEX row_alias_first ON sqlcapture.row_alias (table_id, alias);
CREATE INDEX row_alias_second ON sqlcapture.row_alias (table_id, address);

DO $$
DECLARE
	stored regclass;
BEGIN
	FOR stored IN
		SELECT oid FROM pg_catalog.pg_class
		WHERE relnamespace = 'sqlcapture'::regnamespace AND relkind IN ('r', 'S')
			AND relname NOT IN ('pipeline_intent', 'verification', 'suspect')
	LOOP
		PERFORM pg_catalog.pg_extension_config_dump(stored, '');
	END LOOP;
END
$$;

-- A regclass records no dependency, and after a restore its number could name another table.
CREATE FUNCTION sqlcapture.forget_dropped_targets() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	WITH orphaned AS (
		UPDATE sqlcapture.source_table AS t
		SET target = NULL, state = CASE WHEN t.object_id IS NULL THEN t.state ELSE 'quarantined' END
		FROM pg_event_trigger_dropped_objects() AS d
		WHERE d.classid = 'pg_class'::regclass AND d.objsubid = 0 AND d.objid = t.target
		RETURNING t.pipeline_id, t.id, t.state, d.object_identity)
	INSERT INTO sqlcapture.problem (pipeline_id, table_id, code, detail, fix)
	SELECT pipeline_id, id, 'target-unsuitable',
		format('target table %s was dropped', object_identity),
		'Call sqlcapture.reload for the table, which creates it again.'
	FROM orphaned WHERE state = 'quarantined'
	ON CONFLICT DO NOTHING;
END
$$;

CREATE EVENT TRIGGER sqlcapture_forget_dropped_targets ON sql_drop
	EXECUTE FUNCTION sqlcapture.forget_dropped_targets();
ALTER EVENT TRIGGER sqlcapture_forget_dropped_targets ENABLE ALWAYS;

--
-- Control
--

CREATE FUNCTION sqlcapture.readiness(
	server text, mode text DEFAULT 'auto', tables text[] DEFAULT NULL,
	target_schema text DEFAULT NULL, names text DEFAULT 'snake_case', start_at text DEFAULT 'load')
RETURNS TABLE (requirement text, source_schema text, source_table text, ok boolean,
	severity text, detail text, fix text, mode text)
	AS 'MODULE_PATHNAME', 'sqlcapture_readiness' LANGUAGE C;

CREATE FUNCTION sqlcapture.setup_script(
	server text, mode text, tables text[] DEFAULT NULL, ddl_capture boolean DEFAULT false,
	OUT setup text, OUT undo text)
	AS 'MODULE_PATHNAME', 'sqlcapture_setup_script' LANGUAGE C;

CREATE FUNCTION sqlcapture.install_ddl_capture(server text) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_install_ddl_capture' LANGUAGE C;

REVOKE ALL ON FUNCTION sqlcapture.setup_script, sqlcapture.install_ddl_capture FROM PUBLIC;

CREATE FUNCTION sqlcapture.create_pipeline(
	pipeline text, server text, mode text DEFAULT 'auto', tables text[] DEFAULT NULL,
	target_schema text DEFAULT NULL, names text DEFAULT 'snake_case', start_at text DEFAULT 'load',
	history boolean DEFAULT false, on_ddl text DEFAULT 'follow', on_new_table text DEFAULT 'add',
	on_problem text DEFAULT 'heal', local_writes text DEFAULT 'refuse')
RETURNS void AS 'MODULE_PATHNAME', 'sqlcapture_create_pipeline' LANGUAGE C;

CREATE FUNCTION sqlcapture.alter_pipeline(
	pipeline text, on_ddl text DEFAULT NULL, on_new_table text DEFAULT NULL,
	on_problem text DEFAULT NULL, local_writes text DEFAULT NULL, verify_every interval DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'sqlcapture_alter_pipeline' LANGUAGE C;

CREATE FUNCTION sqlcapture.add_tables(pipeline text, tables text[]) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_add_tables' LANGUAGE C;

CREATE FUNCTION sqlcapture.remove_tables(pipeline text, tables text[]) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_remove_tables' LANGUAGE C;

CREATE FUNCTION sqlcapture.alter_table(
	pipeline text, source_table text, target_name text DEFAULT NULL,
	target_schema text DEFAULT NULL, exclude_columns text[] DEFAULT NULL,
	column_types jsonb DEFAULT NULL, row_filter text DEFAULT NULL, on_bad_text text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'sqlcapture_alter_table' LANGUAGE C;

REVOKE ALL ON FUNCTION sqlcapture.alter_pipeline, sqlcapture.add_tables, sqlcapture.remove_tables,
	sqlcapture.alter_table FROM PUBLIC;

CREATE FUNCTION sqlcapture.start(pipeline text) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_start' LANGUAGE C;

CREATE FUNCTION sqlcapture.pause(pipeline text) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_pause' LANGUAGE C;

CREATE FUNCTION sqlcapture.reload(pipeline text, source_table text DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_reload' LANGUAGE C;

CREATE FUNCTION sqlcapture.retry(pipeline text, source_table text DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_retry' LANGUAGE C;

CREATE FUNCTION sqlcapture.drop_pipeline(pipeline text) RETURNS void
	AS 'MODULE_PATHNAME', 'sqlcapture_drop_pipeline' LANGUAGE C;

CREATE PROCEDURE sqlcapture.wait_until_current(
	pipeline text, timeout interval DEFAULT NULL, allow_stale boolean DEFAULT false)
	AS 'MODULE_PATHNAME', 'sqlcapture_wait_until_current' LANGUAGE C;

CREATE FUNCTION sqlcapture.log_records(path text, server text DEFAULT NULL)
RETURNS TABLE (lsn sqlcapture.lsn, operation text, context text, transaction_id bigint,
	previous_lsn sqlcapture.lsn, is_compensation boolean, partition_id bigint, row_id text)
	AS 'MODULE_PATHNAME', 'sqlcapture_log_records' LANGUAGE C;

CREATE FUNCTION sqlcapture.backup_sets(path text, server text DEFAULT NULL)
RETURNS TABLE (set_number integer, type text, database text,
	first_lsn sqlcapture.lsn, last_lsn sqlcapture.lsn, checkpoint_lsn sqlcapture.lsn,
	started timestamp, finished timestamp, server_name text, server_version text,
	database_version integer, compression text, has_checksums boolean, is_copy_only boolean,
	stripe integer, stripe_count integer, media_set_id uuid, set_id uuid, base_set_id uuid,
	family_id uuid, fork_id uuid, parent_fork_id uuid, fork_point sqlcapture.lsn, refusal text)
	AS 'MODULE_PATHNAME', 'sqlcapture_backup_sets' LANGUAGE C;

CREATE PROCEDURE sqlcapture.import_file(
	path text, server text DEFAULT NULL, tables text[] DEFAULT NULL,
	target_schema text DEFAULT NULL, names text DEFAULT 'snake_case',
	INOUT not_imported text[] DEFAULT NULL)
	AS 'MODULE_PATHNAME', 'sqlcapture_import_file' LANGUAGE C;

REVOKE ALL ON ROUTINE sqlcapture.backup_sets, sqlcapture.import_file FROM PUBLIC;

REVOKE ALL ON FUNCTION sqlcapture.readiness, sqlcapture.create_pipeline, sqlcapture.start,
	sqlcapture.pause, sqlcapture.reload, sqlcapture.retry,
	sqlcapture.drop_pipeline, sqlcapture.log_records
	FROM PUBLIC;

--
-- Proof, history and cutover
--

CREATE PROCEDURE sqlcapture.verify(pipeline text, source_table text DEFAULT NULL)
	AS 'MODULE_PATHNAME', 'sqlcapture_verify' LANGUAGE C;

CREATE FUNCTION sqlcapture.repair(pipeline text, source_table text DEFAULT NULL) RETURNS bigint
	AS 'MODULE_PATHNAME', 'sqlcapture_repair' LANGUAGE C;

CREATE PROCEDURE sqlcapture.build_schema(pipeline text)
	AS 'MODULE_PATHNAME', 'sqlcapture_build_schema' LANGUAGE C;

CREATE FUNCTION sqlcapture.cutover_check(pipeline text)
RETURNS TABLE (requirement text, source_schema text, source_table text, ok boolean,
	severity text, detail text, fix text)
	AS 'MODULE_PATHNAME', 'sqlcapture_cutover_check' LANGUAGE C;

CREATE PROCEDURE sqlcapture.cutover(
	pipeline text, quiet_for interval DEFAULT '5 s', timeout interval DEFAULT '5 min',
	INOUT report text DEFAULT NULL)
	AS 'MODULE_PATHNAME', 'sqlcapture_cutover' LANGUAGE C;

REVOKE ALL ON ROUTINE sqlcapture.verify, sqlcapture.repair, sqlcapture.build_schema,
	sqlcapture.cutover_check, sqlcapture.cutover FROM PUBLIC;

-- These take SELECT on the target, which the first argument names by its type.
CREATE FUNCTION sqlcapture.changes(
	target anyelement, after_lsn text DEFAULT NULL, through_lsn text DEFAULT NULL,
	since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS TABLE (operation text, commit_lsn sqlcapture.lsn, commit_time timestamptz, ordinal bigint,
	is_exact boolean, old anyelement, new anyelement)
	AS 'MODULE_PATHNAME', 'sqlcapture_changes' LANGUAGE C;

CREATE FUNCTION sqlcapture.net_changes(
	target anyelement, after_lsn text DEFAULT NULL, through_lsn text DEFAULT NULL,
	since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS TABLE (operation text, commit_lsn sqlcapture.lsn, commit_time timestamptz, ordinal bigint,
	is_exact boolean, old anyelement, new anyelement)
	AS 'MODULE_PATHNAME', 'sqlcapture_net_changes' LANGUAGE C;

CREATE FUNCTION sqlcapture.history_range(
	target regclass, OUT after_lsn sqlcapture.lsn, OUT through_lsn sqlcapture.lsn)
	AS 'MODULE_PATHNAME', 'sqlcapture_history_range' LANGUAGE C STRICT;

CREATE FUNCTION sqlcapture.lsn_at(target regclass, moment timestamptz) RETURNS sqlcapture.lsn
	AS 'MODULE_PATHNAME', 'sqlcapture_lsn_at' LANGUAGE C STRICT;

CREATE FUNCTION sqlcapture.time_of(target regclass, lsn text) RETURNS timestamptz
	AS 'MODULE_PATHNAME', 'sqlcapture_time_of' LANGUAGE C STRICT;

CREATE FUNCTION sqlcapture.decode_value(source_type text, stored bytea, code_page integer DEFAULT 1252)
RETURNS text AS 'MODULE_PATHNAME', 'sqlcapture_decode_value' LANGUAGE C STABLE STRICT;

CREATE FUNCTION sqlcapture.hierarchyid_path(stored bytea) RETURNS text
	AS 'MODULE_PATHNAME', 'sqlcapture_hierarchyid_path' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

--
-- Watching
--

-- What this database's workers report through shared memory, for the pipelines one may see.
CREATE FUNCTION sqlcapture.worker_activity()
RETURNS TABLE (pipeline_id integer, worker_pid integer, current_as_of timestamptz,
	caught_up boolean, last_contact timestamptz, spilled_bytes bigint,
	loading_table integer, loading_rows bigint,
	error_code text, error_detail text, error_fix text, failing_since timestamptz,
	log_held_bytes bigint, log_held_since timestamptz, log_held_fix text)
	AS 'MODULE_PATHNAME', 'sqlcapture_worker_activity' LANGUAGE C;

-- A pipeline is for its owner and for monitors.  A detail can quote a row, so it is for the owner.
CREATE VIEW sqlcapture.visible_pipeline WITH (security_barrier) AS
SELECT p.*, i.intent,
	CASE WHEN NOT pg_catalog.pg_has_role(p.owner::oid, 'USAGE') THEN '<insufficient privilege>' END AS mask
FROM sqlcapture.pipeline AS p
LEFT JOIN sqlcapture.pipeline_intent AS i ON i.pipeline_id = p.id
WHERE pg_catalog.pg_has_role(p.owner::oid, 'USAGE') OR pg_catalog.pg_has_role('pg_monitor', 'USAGE');

-- Who has kept a pipeline waiting for a second.  Its workers are those that hold the pipeline's
-- lock in shared mode.  pg_stat_activity itself hides a query from those who may not see it.
CREATE VIEW sqlcapture.lock_holder AS
WITH locks AS MATERIALIZED (SELECT * FROM pg_catalog.pg_locks),
workers AS (
	SELECT objid::integer AS pipeline_id, pid FROM locks
	WHERE classid = 'sqlcapture.pipeline'::regclass AND objsubid = 0 AND granted
		AND mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_catalog.pg_database
			WHERE datname = pg_catalog.current_database()))
SELECT DISTINCT ON (w.pipeline_id) w.pipeline_id, holder.pid, l.waitstart AS since, r.relation,
	pg_catalog.format('waiting for a lock%s that %s holds or awaits%s',
		' on ' || r.relation::regclass::text,
		CASE WHEN holder.pid = 0 THEN 'a prepared transaction'
			ELSE 'process ' || holder.pid || coalesce(' of role ' || a.usename, '') END,
		'; its latest query: ' || nullif(a.query, '<insufficient privilege>')) AS detail
FROM workers AS w
JOIN locks AS l ON l.pid = w.pid AND l.waitstart < pg_catalog.clock_timestamp() - interval '1 s'
CROSS JOIN LATERAL pg_catalog.unnest(pg_catalog.pg_blocking_pids(l.pid)) AS holder (pid)
CROSS JOIN LATERAL (SELECT coalesce(l.relation,
	(SELECT min(relation) FROM locks WHERE pid = l.pid AND locktype = 'tuple'))) AS r (relation)
LEFT JOIN pg_catalog.pg_stat_activity AS a ON a.pid = holder.pid
WHERE (w.pipeline_id, holder.pid) NOT IN (TABLE workers)
ORDER BY w.pipeline_id, l.waitstart, holder.pid;

CREATE VIEW sqlcapture.status WITH (security_barrier) AS
SELECT p.name AS pipeline, p.mode,
	CASE WHEN p.intent IS NULL THEN 'stopped'
		WHEN p.intent <> 'started' THEN p.intent
		WHEN pg_catalog.pg_is_in_recovery() THEN 'standby'
		WHEN w.failing_since IS NOT NULL OR w.pipeline_id IS NULL THEN 'retrying'
		WHEN p.cut_over_at IS NOT NULL THEN 'cut_over'
		WHEN t.loading > 0 THEN 'loading'
		ELSE 'streaming' END AS state,
	s.applied_lsn::sqlcapture.lsn,
	CASE WHEN w.caught_up THEN interval '0'
		ELSE pg_catalog.clock_timestamp() - w.current_as_of END AS lag,
	coalesce(s.changes_applied, 0) AS changes_applied,
	coalesce(s.source_lookups, 0) AS source_lookups,
	coalesce(s.rows_ahead, 0) AS rows_ahead,
	t.stale AS tables_stale,
	s.read_lsn::sqlcapture.lsn, w.last_contact,
	CASE WHEN p.mask IS NULL THEN coalesce(h.detail, k.detail, w.error_detail)
		ELSE coalesce(h.code, k.detail, w.error_code) END AS last_error,
	k.pid AS blocked_by,
	w.worker_pid, coalesce(w.spilled_bytes, 0) AS spilled_bytes, w.log_held_bytes,
	p.server, p.mode_reason,
	p.on_ddl, p.on_new_table, p.on_problem, p.local_writes, p.verify_every, p.cut_over_at
FROM sqlcapture.visible_pipeline AS p
LEFT JOIN sqlcapture.pipeline_position AS s ON s.pipeline_id = p.id
LEFT JOIN sqlcapture.worker_activity() AS w ON w.pipeline_id = p.id
LEFT JOIN sqlcapture.lock_holder AS k ON k.pipeline_id = p.id
LEFT JOIN sqlcapture.problem AS h ON h.pipeline_id = p.id AND h.table_id = 0
CROSS JOIN LATERAL (
	SELECT count(*) FILTER (WHERE state = 'loading' AND NOT is_healing) AS loading,
		count(*) FILTER (WHERE state IN ('partial', 'quarantined', 'refused') OR is_healing) AS stale
	FROM sqlcapture.source_table WHERE pipeline_id = p.id) AS t;

CREATE VIEW sqlcapture.tables WITH (security_barrier) AS
SELECT p.name AS pipeline, t.source_schema, t.source_table, t.target,
	CASE WHEN t.state = 'loading' AND t.is_healing THEN 'stale'
		WHEN t.state = 'current' AND (p.intent = 'halted' OR t.renewal IS NOT NULL) THEN 'stale'
		WHEN t.state IN ('current', 'partial') AND t.streaming_lsn IS NOT NULL THEN 'stale'
		ELSE t.state END AS state,
	t.generation, t.verified_at
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.source_table AS t ON t.pipeline_id = p.id AND t.state <> 'removed';

CREATE VIEW sqlcapture.columns WITH (security_barrier) AS
SELECT p.name AS pipeline, t.source_schema, t.source_table, c.ordinal, c.name AS source_column,
	c.type_name AS source_type, c.target_column,
	pg_catalog.format_type(a.atttypid, a.atttypmod) AS target_type,
	nullif(c.key_ordinal, 0) AS key_ordinal
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.source_table AS t ON t.pipeline_id = p.id
JOIN sqlcapture.source_column AS c ON c.table_id = t.id
LEFT JOIN pg_catalog.pg_attribute AS a ON a.attrelid = t.target AND a.attname = c.target_column;

CREATE VIEW sqlcapture.problems WITH (security_barrier) AS
SELECT p.name AS pipeline, t.source_schema, t.source_table, x.code,
	coalesce(p.mask, x.detail) AS detail, x.fix, x.since
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.problem AS x ON x.pipeline_id = p.id
LEFT JOIN sqlcapture.source_table AS t ON t.id = x.table_id
UNION ALL
SELECT p.name, NULL, NULL, w.error_code, w.error_detail, w.error_fix, w.failing_since
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.worker_activity() AS w ON w.pipeline_id = p.id
WHERE w.failing_since IS NOT NULL AND p.intent = 'started'
UNION ALL
SELECT p.name, NULL, NULL, 'log-held', 'the source''s log waits on REPLICATION, and '
	|| pg_catalog.pg_size_pretty(w.log_held_bytes) || ' of it cannot be truncated',
	w.log_held_fix, w.log_held_since
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.worker_activity() AS w ON w.pipeline_id = p.id
WHERE w.log_held_fix IS NOT NULL
UNION ALL
SELECT p.name, t.source_schema, t.source_table, 'rows-differ',
	'verify found ' || count(DISTINCT d.key) || ' rows that differ from the source',
	'See sqlcapture.differences, and call sqlcapture.repair.', min(d.found_at)
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.source_table AS t ON t.pipeline_id = p.id
JOIN sqlcapture.difference AS d ON d.table_id = t.id
GROUP BY p.name, t.id
UNION ALL
SELECT p.name, t.source_schema, t.source_table, 'target-unavailable', k.detail,
	CASE WHEN k.pid = 0 THEN 'Commit or roll back that transaction; pg_prepared_xacts lists it.'
		ELSE 'End that transaction, or: SELECT pg_terminate_backend(' || k.pid || ');' END, k.since
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.lock_holder AS k ON k.pipeline_id = p.id
LEFT JOIN sqlcapture.source_table AS t ON t.pipeline_id = p.id AND t.target = k.relation;

CREATE VIEW sqlcapture.table_settings WITH (security_barrier) AS
SELECT p.name AS pipeline, t.source_schema, t.source_table, s.target_name, s.target_schema,
	c.exclude_columns, c.column_types,
	CASE WHEN s.row_filter IS NOT NULL THEN coalesce(p.mask, s.row_filter) END AS row_filter,
	coalesce(s.on_bad_text, 'quarantine') AS on_bad_text
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.source_table AS t ON t.pipeline_id = p.id AND t.state <> 'removed'
LEFT JOIN sqlcapture.table_setting AS s ON s.table_id = t.id
CROSS JOIN LATERAL (
	SELECT array_agg(name ORDER BY column_id) FILTER (WHERE target_type IS NULL) AS exclude_columns,
		jsonb_object_agg(name, target_type) FILTER (WHERE target_type IS NOT NULL) AS column_types
	FROM sqlcapture.column_setting WHERE table_id = t.id) AS c;

GRANT SELECT ON sqlcapture.table_settings TO PUBLIC;

CREATE VIEW sqlcapture.events WITH (security_barrier) AS
SELECT p.name AS pipeline, e.id, e.at, e.kind, e.source_schema, e.source_table,
	coalesce(p.mask, e.detail) AS detail, e.role
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.event AS e ON e.pipeline_id = p.id;

-- The source's row count is an estimate, so only a finished load shows 100.
CREATE VIEW sqlcapture.load_progress WITH (security_barrier) AS
SELECT p.name AS pipeline, t.source_schema, t.source_table, d.rows_done, t.rows_estimated,
	CASE WHEN t.state IN ('current', 'partial') THEN 100
		ELSE least(round(100.0 * d.rows_done / greatest(t.rows_estimated, 1), 1), 99.9) END AS percent,
	CASE WHEN t.state IN ('current', 'partial') THEN interval '0'
		WHEN t.state = 'loading' AND p.intent = 'started' AND d.rows_done > 0
		THEN (pg_catalog.clock_timestamp() - t.load_began)
			* (greatest(t.rows_estimated - d.rows_done, 0)::float8 / d.rows_done) END AS eta
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.source_table AS t ON t.pipeline_id = p.id AND t.state <> 'removed'
LEFT JOIN sqlcapture.worker_activity() AS w ON w.loading_table = t.id AND t.state = 'loading'
CROSS JOIN LATERAL (SELECT t.rows_loaded + coalesce(w.loading_rows, 0) AS rows_done) AS d;

CREATE VIEW sqlcapture.verify_progress WITH (security_barrier) AS
SELECT p.name AS pipeline, t.source_schema, t.source_table, v.stage, v.rows_done,
	least(round(50.0 * v.rows_done / greatest(t.rows_estimated, 1), 1), 99.9) AS percent
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.source_table AS t ON t.pipeline_id = p.id
JOIN sqlcapture.verification AS v ON v.table_id = t.id;

-- It shows rows' values, so it is not for monitors.
CREATE VIEW sqlcapture.differences WITH (security_barrier) AS
SELECT p.name AS pipeline, t.source_schema, t.source_table, d.key, d.kind, d.source_column,
	d.source_value, d.target_value, d.found_at
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.source_table AS t ON t.pipeline_id = p.id
JOIN sqlcapture.difference AS d ON d.table_id = t.id
WHERE pg_catalog.pg_has_role(p.owner::oid, 'USAGE');

CREATE VIEW sqlcapture.not_migrated WITH (security_barrier) AS
SELECT p.name AS pipeline, i.kind, i.source_schema, t.source_table, i.name,
	coalesce(p.mask, i.definition) AS definition, i.reason
FROM sqlcapture.visible_pipeline AS p
JOIN sqlcapture.schema_item AS i ON i.pipeline_id = p.id AND i.reason IS NOT NULL
LEFT JOIN sqlcapture.source_table AS t ON t.id = i.table_id;

GRANT SELECT ON sqlcapture.verify_progress, sqlcapture.differences, sqlcapture.not_migrated,
	sqlcapture.status, sqlcapture.tables, sqlcapture.columns, sqlcapture.problems,
	sqlcapture.events, sqlcapture.load_progress TO PUBLIC;

--
-- Roles.  This stays last, so that it covers every table and routine.
--

DO $$
DECLARE
	opened record;
BEGIN
	-- ALTER DEFAULT PRIVILEGES must not open tables that hold rows, and say whom a worker acts as.
	FOR opened IN
		SELECT c.oid::regclass AS relation, a.grantee, a.privilege_type
		FROM pg_catalog.pg_class AS c, pg_catalog.aclexplode(c.relacl) AS a
		WHERE c.relnamespace = 'sqlcapture'::regnamespace AND a.grantee <> c.relowner
			AND (c.relkind <> 'v' OR a.privilege_type <> 'SELECT')
	LOOP
		EXECUTE pg_catalog.format('REVOKE %s ON %s FROM %s', opened.privilege_type, opened.relation,
			CASE WHEN opened.grantee = 0 THEN 'PUBLIC' ELSE opened.grantee::regrole::text END);
	END LOOP;

	-- Roles belong to the cluster, so another database may have made it, or be making it now.
	BEGIN
		CREATE ROLE sqlcapture_admin NOLOGIN;
	EXCEPTION WHEN duplicate_object OR unique_violation THEN
		NULL;
	END;
END
$$;

GRANT EXECUTE ON ALL ROUTINES IN SCHEMA sqlcapture TO sqlcapture_admin;
GRANT USAGE ON FOREIGN DATA WRAPPER sqlcapture TO sqlcapture_admin;
