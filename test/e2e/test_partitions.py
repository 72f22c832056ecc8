"""Partitioned source tables: their rows, and the statements that move whole partitions."""

import pytest

from support import workload
from support.workload import BY_RANGE

SALE = f"""{workload.PARTITION_SCHEME}
    CREATE TABLE sale (id int PRIMARY KEY, n int) {BY_RANGE}
    CREATE TABLE other (id int PRIMARY KEY, n int) {BY_RANGE}
    CREATE TABLE staging (id int PRIMARY KEY, n int, CHECK (id >= 20 AND id < 40))
    INSERT sale VALUES (1, 0), (2, 0), (21, 0), (22, 0), (41, 0), (42, 0)"""
FOLLOWED = ["dbo.sale", "dbo.other"]
SWITCH_OUT = "ALTER TABLE sale SWITCH PARTITION 2 TO other PARTITION 2"
SWITCH_IN = "ALTER TABLE staging SWITCH TO sale PARTITION 2"

# SQL Server refuses a switch under Change Tracking, and TRUNCATE under CDC.
can_switch = pytest.mark.every_mode(but=["change_tracking"])
can_truncate = pytest.mark.every_mode(but=["cdc"])


def truncate(*partitions):
    return " ".join(f"TRUNCATE TABLE sale WITH (PARTITIONS ({each}))" for each in partitions)


def ids(pipeline, table="sale"):
    return [id for id, in pipeline.select(table, "id")]


@pytest.fixture
def sale(follow):
    return follow(SALE, tables=FOLLOWED)


@pytest.mark.every_mode
def test_rows_move_between_partitions(sale):
    sale.lookups_for("UPDATE sale SET n = id UPDATE sale SET id = id + 20 DELETE sale WHERE n = 2")
    assert sale.select("sale") == [(21, 1), (41, 21), (42, 22), (61, 41), (62, 42)]
    assert sale.events("heal") == []


@can_switch
def test_a_partition_is_switched_out(sale, then):
    then(sale, "UPDATE sale SET n = 1", SWITCH_OUT, "UPDATE other SET n = 2 WHERE id = 21",
         "INSERT sale VALUES (23, 3)")
    assert ids(sale) == [1, 2, 23, 41, 42]
    assert sale.select("other") == [(21, 2), (22, 1)]


@can_switch
def test_a_partition_is_switched_in(sale, then):
    then(sale, "DELETE sale WHERE id IN (21, 22); INSERT staging VALUES (30, 0), (31, 0)",
         SWITCH_IN, "UPDATE sale SET n = 5 WHERE id = 30", "DROP TABLE staging")
    assert ids(sale) == [1, 2, 30, 31, 41, 42]


@can_switch
@pytest.mark.parametrize("emptying", ["DELETE t", "ALTER TABLE t SWITCH TO archive"])
def test_a_table_without_partitions_is_emptied_and_switched_into(follow, then, emptying):
    pipeline = follow(" ".join(f"CREATE TABLE {table} (id int PRIMARY KEY)"
                               for table in ("t", "staging", "archive"))
                      + " INSERT t VALUES (1), (2) INSERT staging VALUES (2), (3)",
                      tables=["dbo.t"])
    then(pipeline, f"BEGIN TRAN {emptying} ALTER TABLE staging SWITCH TO t"
                   " INSERT t VALUES (4) COMMIT")
    assert ids(pipeline, "t") == [2, 3, 4]
    then(pipeline, "DELETE t")
    then(pipeline, "INSERT staging VALUES (5) ALTER TABLE staging SWITCH TO t")
    assert ids(pipeline, "t") == [5]


@can_switch
def test_rebuilds_around_a_switch_do_not_hide_it(sale, then):
    then(sale, "ALTER TABLE sale REBUILD", SWITCH_OUT, "ALTER TABLE sale REBUILD",
         "ALTER TABLE other REBUILD")
    assert (ids(sale), ids(sale, "other")) == ([1, 2, 41, 42], [21, 22])


@can_switch
def test_a_rolled_back_switch_changes_nothing(sale):
    sale.lookups_for(f"BEGIN TRAN {SWITCH_OUT} ROLLBACK UPDATE sale SET n = 1")
    assert sale.events("heal") == []


@pytest.mark.every_mode
def test_ranges_are_split_and_merged(sale, then):
    then(sale, "ALTER PARTITION FUNCTION ranges() SPLIT RANGE (22)", "UPDATE sale SET n = 1",
         "ALTER PARTITION FUNCTION ranges() MERGE RANGE (20)", "UPDATE sale SET n = n + id")
    assert ids(sale) == [1, 2, 21, 22, 41, 42]


@pytest.mark.modes("log", "backup", "polling", "change_tracking")
def test_the_rebuild_of_one_partition_needs_no_healing(sale, then):
    then(sale, "UPDATE sale SET n = 1", "ALTER INDEX ALL ON sale REBUILD PARTITION = 2",
         "UPDATE sale SET n = n + id")
    assert sale.events("heal") == []


@pytest.mark.modes("log")
def test_partitions_may_differ_in_layout(sale):
    for statement in ("ALTER TABLE sale ADD tier int NOT NULL DEFAULT 4, note varchar(5) NULL",
                      "ALTER TABLE sale DROP COLUMN n", "ALTER TABLE sale REBUILD PARTITION = 1"):
        sale.lookups_for(statement)
    assert sale.lookups_for("UPDATE sale SET note = 'x' INSERT sale VALUES (3, 5, ''), (43, 6, '')"
                            " UPDATE sale SET tier = tier + 1") == 0


@pytest.mark.modes("cdc")
def test_an_instance_that_forbids_switches_spares_the_copy_after_a_rebuild(sale):
    def warnings():
        return sale.database.column(
            "SELECT fix FROM sqlcapture.readiness('erp', mode => 'cdc', tables => '{dbo.sale}')"
            " WHERE requirement = 'partition-switch'")

    fix, = warnings()
    sale.pause().source.execute(f"DELETE sale WHERE id IN (21, 22) INSERT staging VALUES (30, 0)"
                                f" {SWITCH_IN} {fix}")
    sale.start().assert_equal_to_source()
    heals = sale.events("heal")
    sale.lookups_for("ALTER TABLE sale REBUILD UPDATE sale SET n = 1")
    assert (warnings(), sale.events("heal")) == ([], heals)


@pytest.mark.modes("cdc")
def test_the_look_for_empty_tables_keeps_no_locks(database, follow):
    pipeline = follow("CREATE TABLE a (id int PRIMARY KEY) CREATE TABLE b (id int PRIMARY KEY)"
                      " INSERT a VALUES (1) INSERT b VALUES (1)")
    with database.session() as holder:
        pid = holder.one("BEGIN; LOCK dbo.b; SELECT pg_backend_pid()")
        database.execute("SELECT pg_terminate_backend(%s, 60000)", pipeline.wait_for_worker())
        pipeline.wait_for(lambda: pipeline.status().blocked_by == pid)
        assert database.query("SELECT FROM pg_locks WHERE relation = 'dbo.a'::regclass") == []
    pipeline.assert_equal_to_source()


PARTIAL_TRUNCATIONS = {
    "one": (truncate(2), [1, 2, 41, 42]),
    "all, around an insert": (f"{truncate(1)} INSERT sale VALUES (1, 9) {truncate(2, 3)}", [1]),
    "the same again": (f"{truncate(1)} INSERT sale VALUES (3, 0) " * 2 + truncate(1),
                       [21, 22, 41, 42]),
    "the same after a rollback": (
        f"{truncate(1)} SAVE TRAN s INSERT sale VALUES (3, 0) ROLLBACK TRAN s {truncate(1, 2)}",
        [41, 42])}
partial_truncations = pytest.mark.parametrize("statements, left", PARTIAL_TRUNCATIONS.values(),
                                              ids=PARTIAL_TRUNCATIONS)
WHOLE_TRUNCATION = "BEGIN TRAN TRUNCATE TABLE sale INSERT sale VALUES (1, 9) COMMIT"


@can_truncate
@partial_truncations
def test_some_partitions_are_truncated(sale, statements, left):
    sale.lookups_for(f"BEGIN TRAN {statements} COMMIT")
    assert ids(sale) == left


@pytest.mark.modes("log", "backup", "polling")
def test_a_whole_truncation_needs_no_healing(sale):
    sale.lookups_for(WHOLE_TRUNCATION)
    assert (ids(sale), sale.events("heal")) == ([1], [])


@pytest.fixture
def sale_from_files(stand_in_files):
    stand_in_files.source.execute(SALE)
    return stand_in_files.pipeline().start().wait_until_current()


def test_a_file_source_follows_rows_and_a_whole_truncation(sale_from_files):
    for statement in "UPDATE sale SET n = 1", "UPDATE sale SET id = 43 - id", WHOLE_TRUNCATION:
        sale_from_files.lookups_for(statement)
    assert ids(sale_from_files) == [1]


@partial_truncations
def test_a_file_source_names_a_partial_truncation(sale_from_files, statements, left):
    sale_from_files.source.execute(f"BEGIN TRAN {statements} COMMIT")
    assert sale_from_files.wait_for_quarantine("sale").code == "truncate"
    assert ids(sale_from_files) == [1, 2, 21, 22, 41, 42]


def test_a_file_source_names_a_switch(sale_from_files):
    pipeline = sale_from_files
    pipeline.source.execute(f"{SWITCH_OUT} INSERT staging VALUES (30, 0)")
    for table in "sale", "other":
        assert pipeline.wait_for_quarantine(table).code == "physical-remap"
    assert pipeline.assert_equal_to_source("staging") == 1
