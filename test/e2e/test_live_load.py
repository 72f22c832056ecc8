"""The initial load from a running server, and the targets that it loads into."""

from datetime import timedelta

import pytest

from support.cluster import Cluster
from support.tsql import numbers

ROWS = 1_000
ONE_BY_ONE = {"load_chunk_rows": 100, "load_workers": 1}


def table(name="t", key="PRIMARY KEY", rows=ROWS):
    return (f"CREATE TABLE {name} (id int NOT NULL {key}, v int, s varchar(20))"
            f" INSERT {name} SELECT n, 0, CONCAT('row ', n) FROM {numbers(rows)} ")


def test_progress_follows_the_chunks_that_have_committed(sqlserver, live_pipeline):
    sqlserver.execute(table())
    pipeline = live_pipeline(settings=ONE_BY_ONE)
    gate = pipeline.start_held("t", "NEW.id = 450")
    progress = pipeline.progress("t")
    assert (progress.rows_done, progress.percent) == (400, 40) and progress.eta > timedelta(0)
    assert pipeline.select("t", "count(*), max(id)") == [(400, 400)]
    assert (pipeline.status().state, pipeline.table_states()) == ("loading", {"t": "loading"})

    gate.open()
    pipeline.assert_equal_to_source()
    progress = pipeline.progress("t")
    assert (progress.rows_done, progress.percent, progress.eta) == (ROWS, 100, timedelta(0))


def test_paused_load_resumes_with_its_unfinished_chunks(database, sqlserver, live_pipeline):
    sqlserver.execute(table())
    pipeline = live_pipeline(settings=ONE_BY_ONE)
    gate = pipeline.start_held("t", "NEW.id = 750")
    pipeline.pause()
    gate.open()
    versions = "SELECT id, xmin::text FROM dbo.t WHERE id <= 700 ORDER BY id"
    loaded = database.query(versions)
    sqlserver.execute("UPDATE t SET v = 1 WHERE id = 700 DELETE t WHERE id = 800")
    assert pipeline.start().assert_equal_to_source() == ROWS - 1
    assert len(loaded) == 700 and database.query(versions)[:-1] == loaded[:-1]


def test_workers_share_one_table(sqlserver, live_pipeline):
    sqlserver.execute(table())
    pipeline = live_pipeline(settings={"load_chunk_rows": 100, "load_workers": 3})
    gate = pipeline.start_held("t", "NEW.id > 200").wait_until_holding(processes=3)
    assert len(set(gate.held())) == 3
    gate.open()
    assert pipeline.assert_equal_to_source() == ROWS


def test_other_tables_load_and_stream_while_one_is_loading(sqlserver, live_pipeline):
    sqlserver.execute(table("a") + table("b"))
    pipeline = live_pipeline(settings={"load_chunk_rows": 300, "load_workers": 2})
    gate = pipeline.start_held("a", "NEW.id = 1")
    pipeline.wait_for(lambda: pipeline.table_states() == {"a": "loading", "b": "current"})
    sqlserver.execute("UPDATE a SET v = 1 WHERE id % 100 = 0 UPDATE b SET v = 1 WHERE id = 1")
    pipeline.wait_for(lambda: pipeline.select("b", "sum(v)") == [(1,)])
    gate.open()
    assert pipeline.assert_equal_to_source() == 2 * ROWS


def test_throttle_holds_the_rate(database, sqlserver, live_pipeline):
    """A lower bound on the time, which no busy machine can break."""
    sqlserver.execute(table())
    pipeline = live_pipeline(settings={"load_rows_per_second": 400, "load_workers": 2})
    began = database.one("SELECT clock_timestamp()")
    pipeline.start().assert_equal_to_source()
    assert database.one("SELECT clock_timestamp()") - began >= timedelta(seconds=2)
    assert database.one("SELECT count(DISTINCT xmin::text) FROM dbo.t") == ROWS / 200


def test_load_needs_no_free_worker_process(sqlserver, live_pipeline):
    sqlserver.execute(table())
    # One process for the launcher, and one for the pipeline.
    with Cluster({"max_worker_processes": 2, "max_logical_replication_workers": 0}) as cluster:
        pipeline = live_pipeline(database=cluster.create_database(),
                                 settings={"load_chunk_rows": 100})
        gate = pipeline.start_held("t", "NEW.id = 450")
        assert gate.held() == [pipeline.status().worker_pid]
        sqlserver.execute("UPDATE t SET v = 1 WHERE id % 100 = 0")
        gate.open()
        assert pipeline.assert_equal_to_source() == ROWS
        assert cluster.accidents() == []


@pytest.mark.parametrize("key", ["PRIMARY KEY", "PRIMARY KEY NONCLUSTERED", "",
                                 ", INDEX c CLUSTERED (id)"],
                         ids=["clustered", "heap", "keyless heap", "keyless clustered"])
def test_rows_that_change_during_the_load(sqlserver, live_pipeline, key):
    sqlserver.execute(table(key=key, rows=300))
    pipeline = live_pipeline(settings=ONE_BY_ONE)
    gate = pipeline.start_held("t", "NEW.id = 150")
    sqlserver.execute("""
        UPDATE t SET v = 1, s = 'changed and longer' WHERE id % 50 = 0
        DELETE t WHERE id % 50 = 1
        INSERT t VALUES (-1, 0, 'before'), (51, 0, 'again'), (5000, 0, 'after')
        UPDATE t SET id = 1000 + id WHERE id IN (2, 152)
        UPDATE t SET id = 1 WHERE id = 299""")
    gate.open()
    assert pipeline.assert_equal_to_source() == 297
    pipeline.lookups_for("UPDATE t SET v = v + 1 DELETE t WHERE id % 2 = 0")


def test_chunks_over_a_key_with_a_descending_column(follow):
    pipeline = follow(f"""CREATE TABLE t (a int, b uniqueidentifier, PRIMARY KEY (a DESC, b))
                          INSERT t SELECT n % 7, NEWID() FROM {numbers(100)}""",
                      settings={"load_chunk_rows": 9})
    assert pipeline.progress("t").rows_done == 100


def test_truncate_during_the_load_starts_that_load_again(sqlserver, live_pipeline):
    sqlserver.execute(table() + table("other", rows=10))
    pipeline = live_pipeline(settings=ONE_BY_ONE)
    gate = pipeline.start_held("t", "NEW.id = 450")
    sqlserver.execute("TRUNCATE TABLE t INSERT t VALUES (5, 5, 'new'), (900, 9, 'new')")
    gate.open()
    assert pipeline.assert_equal_to_source() == 2 + 10
    assert {each.source_table: each.generation for each in pipeline.tables()} == {
        "t": 2, "other": 1}


def test_column_added_during_the_load_starts_that_load_again(sqlserver, live_pipeline):
    sqlserver.execute(table())
    pipeline = live_pipeline(settings=ONE_BY_ONE)
    gate = pipeline.start_held("t", "NEW.id = 450")
    sqlserver.execute("ALTER TABLE t ADD tier int NOT NULL DEFAULT 4")
    gate.open()
    pipeline.assert_equal_to_source()
    assert pipeline.select("t", "sum(tier)") == [(4 * ROWS,)]


def test_target_made_by_the_user(database, follow):
    database.execute("""
        CREATE SCHEMA dbo;
        CREATE TABLE dbo.t (note text DEFAULT 'kept', s varchar(30), id bigint PRIMARY KEY, v int,
                            doubled int GENERATED ALWAYS AS (v * 2) STORED);
        CREATE INDEX ON dbo.t (lower(s))""")
    pipeline = follow(table(), settings={"load_chunk_rows": 100})
    pipeline.lookups_for("UPDATE t SET v = id, s = 'changed' WHERE id < 9 DELETE t WHERE id > 900")
    assert pipeline.select("t", "DISTINCT note, doubled = 2 * v") == [("kept", True)]


def test_partitioned_target(database, follow):
    database.execute("""
        CREATE SCHEMA dbo;
        CREATE TABLE dbo.t (id int PRIMARY KEY, v int, s text) PARTITION BY RANGE (id);
        CREATE TABLE dbo.low PARTITION OF dbo.t FOR VALUES FROM (MINVALUE) TO (401);
        CREATE TABLE dbo.high (s text, v int, id int NOT NULL);
        ALTER TABLE dbo.t ATTACH PARTITION dbo.high DEFAULT""")
    sizes = "SELECT (SELECT count(*) FROM dbo.low), (SELECT count(*) FROM dbo.high)"
    pipeline = follow(table(), settings={"load_chunk_rows": 150})
    assert database.query(sizes) == [(400, 600)]
    pipeline.lookups_for("UPDATE t SET id = id + 5000 WHERE id <= 10 DELETE t WHERE id = 500"
                         " UPDATE t SET v = 1 WHERE id % 100 = 0")
    assert database.query(sizes) == [(390, 609)]
    pipeline.lookups_for("TRUNCATE TABLE t")
    assert database.query(sizes) == [(0, 0)]


def test_reload_keeps_views_and_indexes(database, follow):
    pipeline = follow(table(rows=10))
    database.tamper("CREATE VIEW total AS SELECT sum(v) FROM dbo.t;"
                    " CREATE INDEX by_s ON dbo.t (s); UPDATE dbo.t SET v = 99")
    pipeline.reload("dbo.t").assert_equal_to_source()
    assert database.query("SELECT *, to_regclass('dbo.by_s') FROM total") == [(0, "dbo.by_s")]
