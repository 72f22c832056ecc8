"""Keys, the order of changes, and names that copies of SQL Server often get wrong."""

import pytest

from support.pipeline import problem_raised_by
from support.watching import Observer

pytestmark = pytest.mark.every_mode


def test_one_row_changed_repeatedly_in_one_transaction(copy):
    pipeline = copy("CREATE TABLE job (id int PRIMARY KEY, s char(1))",
                    "INSERT job VALUES (1, 'a')")
    with Observer(pipeline, "SELECT string_agg(s, ',') FROM dbo.job") as observer:
        pipeline.lookups_for("""
            BEGIN TRAN UPDATE job SET s = 'z' UPDATE job SET s = 'm' DELETE job
            INSERT job VALUES (1, 'y') UPDATE job SET s = 'b' COMMIT""")
    assert observer.seen == {("a",), ("b",)}
    assert pipeline.select("job") == [(1, "b")]


@pytest.mark.parametrize("key", ["PRIMARY KEY", "PRIMARY KEY NONCLUSTERED"])
def test_keys_that_move_onto_each_other(database, copy, key):
    pipeline = copy(f"CREATE TABLE seat (id int {key}, pos int NOT NULL UNIQUE, who char(1))",
                    "INSERT seat VALUES (1, 10, 'a'), (2, 20, 'b'), (3, 30, 'c')")
    database.execute("ALTER TABLE dbo.seat ADD UNIQUE (pos)")
    pipeline.lookups_for("UPDATE seat SET id = id + 1 UPDATE seat SET pos = 40 - pos")
    assert pipeline.select("seat") == [(2, 30, "a"), (3, 20, "b"), (4, 10, "c")]


def test_keys_equal_only_under_the_source_collation(copy):
    pipeline = copy("""CREATE TABLE cust (code varchar(9) COLLATE Latin1_General_CI_AS PRIMARY KEY)
                       CREATE TABLE inv (id int PRIMARY KEY,
                           code varchar(9) COLLATE Latin1_General_CI_AS REFERENCES cust)""",
                    "INSERT cust VALUES ('NORTH') INSERT inv VALUES (1, 'north ')")
    pipeline.lookups_for("UPDATE cust SET code = 'North'")
    assert (pipeline.select("cust"), pipeline.select("inv")) == ([("North",)], [(1, "north ")])


@pytest.mark.modes("change_tracking")
def test_no_key_is_refused_before_loading(sqlserver, live_pipeline):
    sqlserver.execute("CREATE TABLE tick (a int, b varchar(5))")
    problem = problem_raised_by(live_pipeline().start)
    assert problem.code == "table-unsupported" and "primary key" in problem.text


@pytest.mark.every_mode(but=["change_tracking"])
def test_no_key_and_duplicate_rows(cluster, copy):
    pipeline = copy("CREATE TABLE tick (a int, b varchar(5))",
                    "INSERT tick VALUES (1, NULL), (1, NULL), (1, NULL), (2, 'x')")
    pipeline.source.execute("DELETE TOP (1) FROM tick WHERE a = 1"
                            " UPDATE TOP (1) tick SET b = 'y' WHERE a = 1")
    # The first crash races with those changes, and the second follows them.
    for _ in range(2):
        cluster.crash()
        cluster.start()
        assert pipeline.wait_until_current().select("tick") == [(1, "y"), (1, None), (2, "x")]


def test_partial_rollback(copy):
    pipeline = copy("CREATE TABLE sp (id int PRIMARY KEY, n int)", """
        BEGIN TRAN INSERT sp VALUES (1, 1) SAVE TRAN s INSERT sp VALUES (2, 2) UPDATE sp SET n = 9
        ROLLBACK TRAN s INSERT sp VALUES (3, 3) COMMIT""")
    assert pipeline.select("sp") == [(1, 1), (3, 3)]


def test_names_longer_than_63_bytes(copy):
    stem = "QuarterlyConsolidatedIntercompanyEliminationAdjustmentAmountInCurrency"
    columns = [f"{stem}A", f"{stem}B", "ДатаПоследнегоИзмененияДокументаПоставки"]
    pipeline = copy("CREATE TABLE wide ({} int PRIMARY KEY, {} int, {} int)".format(*columns),
                    "INSERT wide VALUES (1, 2, 3)")
    names = pipeline.column_names("wide")
    assert all(len(name.encode()) <= 63 for name in names.values())
    assert pipeline.select("wide", ", ".join(names[each] for each in columns)) == [(1, 2, 3)]
    pipeline.reload().assert_equal_to_source()
    assert pipeline.column_names("wide") == names


@pytest.mark.parametrize("names", ["snake_case", "keep"])
def test_awkward_names(copy, names):
    table, quoted = "Nord Ltd_$Item.Line", "[Nord Ltd_$Item.Line]"
    others = ["[Disc %]", "[a]]b]", '[say "hi"]', "[order]", "[xmin]", "[it's]"]
    pipeline = copy(f"CREATE TABLE {quoted} ([No_] int PRIMARY KEY, {' int, '.join(others)} int)",
                    f"INSERT {quoted} VALUES (1, 2, 3, 4, 5, 6, 7)", names=names)
    assert pipeline.select(table) == [(1, 2, 3, 4, 5, 6, 7)]
    assert pipeline.column_names(table)["xmin"] == "xmin_"
    pipeline.lookups_for(f"UPDATE {quoted} SET " + ", ".join(f"{c} = -{c}" for c in others))
    assert pipeline.select(table) == [(1, -2, -3, -4, -5, -6, -7)]
    pipeline.lookups_for(f"DELETE {quoted}")
    assert pipeline.select(table) == []
