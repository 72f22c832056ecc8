"""Locks, snapshots and cancellation."""
import pytest

from support.sqlserver import ServerError
from support.waiting import wait_for

from .helpers import error_of, wait_until_blocked

SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL SNAPSHOT BEGIN TRAN "


@pytest.fixture(params=["CLUSTERED", "NONCLUSTERED"])
def other(request, server, sa):
    sa.execute(f"CREATE TABLE t (id int PRIMARY KEY {request.param}, n int) "
               "INSERT t VALUES (1, 0), (2, 0)")
    with server.connect() as connection:
        yield connection


def test_a_locking_read_waits_for_the_writer(sa, other):
    sa.execute("BEGIN TRAN UPDATE t SET n = 1 WHERE id = 1")
    assert other.scalar("SELECT n FROM t WHERE id = 2") == 0
    assert other.scalar("SELECT n FROM t WITH (NOLOCK) WHERE id = 1") == 1
    assert error_of(other, "SET LOCK_TIMEOUT 20 SELECT * FROM t") == 1222
    other.send("SET LOCK_TIMEOUT -1 SELECT n FROM t WITH (READCOMMITTEDLOCK) WHERE id = 1")
    wait_until_blocked(sa)
    sa.execute("COMMIT")
    assert other.read() == [[(1,)]]


def test_a_snapshot_starts_at_the_first_read_and_holds(sa, other):
    other.execute(SNAPSHOT)
    sa.execute("UPDATE t SET n = 1")
    assert other.scalar("SELECT SUM(n) FROM t") == 2
    sa.execute("UPDATE t SET id = 7, n = 5 WHERE id = 1 DELETE t WHERE id = 2 CHECKPOINT")
    assert other.query("SELECT * FROM t WHERE id > 0") == [(1, 1), (2, 1)]
    assert error_of(other, "UPDATE t SET n = 9") == 3960
    assert other.query("SELECT * FROM t") == [(7, 5)]


def test_ddl_breaks_a_snapshot(sa, other):
    other.execute(SNAPSHOT + "SELECT * FROM t")
    sa.execute("ALTER TABLE t ADD m int")
    assert error_of(other, "SELECT * FROM t") == 3961


def test_read_committed_snapshot_does_not_wait(sa, other):
    sa.execute("ALTER DATABASE demo SET READ_COMMITTED_SNAPSHOT ON BEGIN TRAN DELETE t")
    assert other.scalar("SELECT COUNT(*) FROM t") == 2


def test_a_held_table_lock_keeps_writers_out(sa, other):
    sa.execute("BEGIN TRAN SELECT TOP (0) * FROM t WITH (TABLOCK, HOLDLOCK)")
    other.execute("SET LOCK_TIMEOUT 0 INSERT t VALUES (3, 0)")
    sa.execute("SELECT TOP (1) * FROM t WITH (TABLOCK, HOLDLOCK)")
    assert error_of(other, "INSERT t VALUES (4, 0)") == 1222


def test_a_deadlock_has_one_victim(sa, other):
    sa.execute("BEGIN TRAN UPDATE t SET n = 1 WHERE id = 1")
    other.send("BEGIN TRAN UPDATE t SET n = 2 WHERE id = 2 UPDATE t SET n = 2 WHERE id = 1 COMMIT")
    wait_until_blocked(sa)
    assert error_of(sa, "UPDATE t SET n = 1 WHERE id = 2") == 1205
    other.read()
    assert sa.query("SELECT n, @@TRANCOUNT FROM t") == [(2, 0), (2, 0)]


def test_cancel_ends_a_blocked_query_and_an_endless_one(sa, other):
    sa.execute("BEGIN TRAN DELETE t")
    other.send("SELECT * FROM t")
    wait_until_blocked(sa)
    other.cancel()
    other.send("SELECT * FROM GENERATE_SERIES(1, 2000000000)")
    other.cancel()
    assert other.scalar("SELECT 1") == 1


def test_a_closed_connection_rolls_back(sa, other):
    other.execute("BEGIN TRAN DELETE t")
    other.close()
    assert sa.scalar("SELECT COUNT(*) FROM t") == 2


def test_a_commit_is_logged_before_it_is_visible(server, sa, other):
    server.configure(commit_delay_ms=600_000)
    other.send("UPDATE t SET n = 1")
    wait_for(lambda: sa.query("SELECT 1 FROM sys.dm_tran_database_transactions "
                              "WHERE database_transaction_commit_lsn IS NOT NULL"))
    assert sa.scalar(SNAPSHOT + "SELECT SUM(n) FROM t") == 0
    with pytest.raises(ServerError, match="1222"):
        sa.execute("SET LOCK_TIMEOUT 0 SELECT * FROM t WITH (READCOMMITTEDLOCK)")
