"""Files that another program holds. The holder is ours, and only has SQL Server's name."""

import pytest

from support import broker_wire as protocol
from support.broker_wire import Wire, refusal
from support.wine import windows_path


@pytest.fixture
def log(served):
    (served / "erp_log.LDF").write_bytes(b"0123456789" * 1000)
    return served / "erp_log.LDF"


@pytest.fixture
def borrower(start_windows_broker):
    with Wire(start_windows_broker("--borrow-handles")) as wire:
        yield wire.greet()


def reason(wire, path):
    refused = refusal(wire.read, windows_path(path))
    assert refused.code == protocol.UNREADABLE
    return refused.args[1]


def test_nothing_is_borrowed_unasked(wine, start_windows_broker, log):
    with Wire(start_windows_broker()).greet() as wire:
        with wine.holding(log):
            assert "locked" in reason(wire, log) and "--borrow-handles" in reason(wire, log)
            assert wire.stat(windows_path(log)).size == 10000
        assert wire.read(windows_path(log), 4095, 3) == b"567"


def test_each_log_is_read_from_its_own_instance(wine, borrower, log, served):
    (served / "other.ldf").write_bytes(b"other")
    with wine.holding(log), wine.holding(served / "other.ldf"):
        assert borrower.read(windows_path(served / "other.ldf")) == b"other"
        assert borrower.read(windows_path(log)) == log.read_bytes()
        assert borrower.read(windows_path(log), 4095, 3) == b"567"


def test_restart_of_the_server_is_neither_hindered_nor_missed(wine, borrower, log):
    with wine.holding(log):
        assert borrower.read(windows_path(log), 0, 2) == b"01"
    assert "has closed the file" in reason(borrower, log)
    with wine.holding(log):
        assert borrower.read(windows_path(log), 2, 2) == b"23"


@pytest.mark.parametrize("holder", [{"program": "other.exe"}, {"io": "synchronous"}], ids=str)
def test_handle_that_is_not_for_borrowing(wine, borrower, log, holder):
    with wine.holding(log, **holder):
        assert "no sqlservr.exe" in reason(borrower, log)
        assert "backup or polling" in reason(borrower, log)


def test_only_allowed_logs_are_borrowed(wine, borrower, served):
    data, outside = served / "erp.mdf", served.parent / "outside.ldf"
    data.write_bytes(b"data")
    outside.write_bytes(b"outside")
    with wine.holding(data), wine.holding(outside):
        assert reason(borrower, data) == "the file is locked by another process"
        assert refusal(borrower.read, windows_path(outside)).code == protocol.NOT_ALLOWED
