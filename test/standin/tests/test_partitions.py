"""Partitioned tables, as the catalog and queries show them."""
import pytest

from support.sqlserver import ServerError

ROWS = "SELECT rows FROM sys.partitions WHERE object_id = OBJECT_ID(@p1) ORDER BY partition_number"


def counts(sa, table="t"):
    return [rows for rows, in sa.query(ROWS, table)]


def create(sa, side="RIGHT"):
    sa.execute(f"""CREATE PARTITION FUNCTION f (int) AS RANGE {side} FOR VALUES (10, 20)
                   CREATE PARTITION SCHEME s AS PARTITION f ALL TO ([PRIMARY])
                   CREATE TABLE t (id int, k int, PRIMARY KEY (id, k)) ON s (k)
                   CREATE TABLE plain (id int, k int, PRIMARY KEY (id, k))
                   INSERT t VALUES (4, 5), (1, 10), (3, 15), (2, 25)""")


@pytest.mark.parametrize("side, at_first, split, merged", [
    ("LEFT", [2, 1, 1], [2, 1, 0, 1], [3, 0, 1]), ("RIGHT", [1, 2, 1], [1, 1, 1, 1], [2, 1, 1])])
def test_a_boundary_belongs_to_one_side(sa, side, at_first, split, merged):
    create(sa, side)
    assert counts(sa) == at_first
    sa.execute("ALTER PARTITION FUNCTION f() SPLIT RANGE (15)")
    assert counts(sa) == split
    sa.execute("ALTER PARTITION FUNCTION f() MERGE RANGE (10)")
    assert counts(sa) == merged


def test_rows_come_in_key_order_across_partitions(sa):
    create(sa)
    assert sa.query("SELECT id FROM t WHERE id > 1 ORDER BY id") == [(2,), (3,), (4,)]
    assert sa.query("SELECT TOP (2) id FROM t ORDER BY id DESC") == [(4,), (3,)]


def test_a_switch_needs_an_empty_receiver_and_rolls_back(sa):
    create(sa)
    sa.execute("BEGIN TRAN ALTER TABLE t SWITCH PARTITION 2 TO plain")
    assert (counts(sa), counts(sa, "plain")) == ([1, 0, 1], [2])
    with pytest.raises(ServerError) as refused:
        sa.execute("ALTER TABLE t SWITCH PARTITION 1 TO plain")
    assert refused.value.number == 4905
    sa.execute("ROLLBACK")
    assert (counts(sa), counts(sa, "plain")) == ([1, 2, 1], [0])
