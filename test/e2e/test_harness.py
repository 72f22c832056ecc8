"""The harness itself: if it were wrong, the other tests would prove nothing."""

import datetime
from decimal import Decimal

import pytest

from support import corpus, ldf, rows
from support.cluster import Cluster

TABLE = {"schema": "dbo", "name": "T", "rows": [["1.50", "2020-01-02 03:04:05.9999999", "0x01"]],
         "columns": [{"type": "decimal(5,2)"}, {"type": "datetime2(7)"}, {"type": "binary(1)"}]}
ROW = (Decimal("1.50"), datetime.datetime(2020, 1, 2, 3, 4, 5, 999999), memoryview(b"\1"))


def compare(actual):
    rows.assert_same_rows(TABLE, rows.actual_rows(TABLE, actual), rows.expected_rows(TABLE))


def test_equal_rows_pass():
    compare([ROW])


@pytest.mark.parametrize("actual", [[], [ROW, ROW], [(Decimal("1.5"), *ROW[1:])],
                                    [(*ROW[:2], None)]])
def test_lost_doubled_and_changed_rows_fail(actual):
    with pytest.raises(AssertionError):
        compare(actual)


def test_cluster_survives_kills_and_reports_only_accidents():
    with Cluster({"shared_preload_libraries": ""}) as cluster:
        cluster.admin.execute("CREATE TABLE kept AS SELECT 1")
        cluster.kill_backend(cluster.admin.one("SELECT pg_backend_pid()"))
        cluster.crash()
        cluster.start()
        assert cluster.admin.one("TABLE kept") == 1
        assert cluster.accidents() == []

        with cluster.log_path.open("a") as log:
            log.write("LOG:  server process (PID 1) was terminated by signal 11\n")
        assert len(cluster.accidents()) == 1


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["v852-clients-deletes", "v655-pictures-empty-values"])
@pytest.mark.parametrize("recycled", [False, True])
def test_log_writer_reproduces_the_log(name, recycled, tmp_path):
    pair = corpus.Pair(name)
    log = ldf.Log(pair.log_file)
    assert sum(block.record_count for block in log.blocks) == pair.expected["records"]
    assert all(ldf.seal(block.data) == block.data for block in log.blocks)

    writer = ldf.LogWriter(log, tmp_path / "log.ldf", recycled)
    assert not set(ldf.Log(writer.path).blocks) & set(log.blocks)
    writer.write_rest()
    assert writer.written_lsn == pair.expected["last_lsn"]
    assert ldf.Log(writer.path).blocks == log.blocks
