"""Reading, listing and waiting on files through the broker."""

import mmap
import os
import random
from pathlib import Path

import pytest

from support import broker_wire as protocol
from support.broker_wire import refusal
from support.waiting import wait_for


def begin_wait(broker, wire, *arguments, **keywords):
    """Returns once the broker is watching, so that a change finds it in the wait."""
    def is_watching():
        for description in Path(f"/proc/{broker.process.pid}/fdinfo").iterdir():
            try:
                if "inotify wd" in description.read_text():
                    return True
            except OSError:  # The descriptor has been closed.
                pass
        return False

    wire.begin_wait(*arguments, **keywords)
    wait_for(is_watching)


def test_stat(wire, served):
    os.utime(served / "log", ns=(0, 1_700_000_000_123_456_000))
    assert wire.stat(served / "log")[:3] == (protocol.FILE, 10, 1_700_000_000_123_456)
    assert wire.stat(served).kind == protocol.FOLDER


def test_reads_around_frame_limits_and_the_end(wire, served):
    frame = protocol.MAX_PAYLOAD
    content = random.Random(2).randbytes(2 * frame)
    (served / "log").write_bytes(content)
    edges = [0, 1, frame - 1, frame, frame + 1, 2 * frame, 2 * frame + 1, 2**62 - 1]
    ranges = [(offset, length) for offset in edges for length in edges]
    assert wire.read_many(served / "log", ranges) == [
        content[offset:offset + length] for offset, length in ranges]


def test_read_past_four_gigabytes(wire, served):
    with (served / "log").open("r+b") as log:
        log.seek(5 * 2**30)
        log.write(b"far")
    assert wire.stat(served / "log").size == 5 * 2**30 + 3
    assert wire.read(served / "log", 5 * 2**30 - 1) == b"\0far"


def test_requests_sent_together_are_answered_in_order(wire, served):
    for name, offset in [("log", 8), ("absent", 0), ("log", 1)]:
        wire.send(protocol.READ, protocol.read_request(served / name, [(offset, 2)]))
    assert wire.receive(protocol.DATA) == b"89"
    assert refusal(wire.receive, protocol.DATA).code == protocol.MISSING
    assert wire.receive(protocol.DATA) == b"12"


def test_replaced_file_is_served_anew(wire, served):
    before = wire.stat(served / "log")
    assert wire.read(served / "log") == b"0123456789"
    (served / "new").write_bytes(b"new")
    (served / "new").rename(served / "log")
    assert wire.read(served / "log") == b"new"
    assert wire.stat(served / "log").identity != before.identity


def test_listing_spans_frames_and_keeps_any_name(wire, served):
    names = {f"{number:0200}.trn" for number in range(1500)} | {"a b", "ü\n", "\udcff"}
    for name in names:
        (served / name).touch()
    (served / "empty").mkdir()
    listing = wire.list(served)
    assert set(listing) == names | {"log", "empty"}
    assert listing["log"] == wire.stat(served / "log")
    assert listing["empty"].kind == protocol.FOLDER
    assert wire.list(served / "empty") == {}


def test_change_made_before_the_wait_is_not_missed(wire, served):
    wire.begin_wait(served / "log", 2, b"old")
    assert wire.changed()


def test_wait_times_out_despite_writes_elsewhere(lone_broker, wire, served):
    begin_wait(lone_broker, wire, served / "log", 2, b"234", timeout_ms=300)
    with (served / "log").open("r+b") as log:
        log.write(b"xx234xx")
    assert not wire.changed()


@pytest.mark.parametrize("offset, seen, change", [
    (2, b"2345", lambda log: os.pwrite(log.fileno(), b"x", 5)),
    (2, b"2345", lambda log: log.truncate(4)),
    (2, b"2345", lambda log: mmap.mmap(log.fileno(), 0).write(b"mapped")),
    (8, b"89", lambda log: os.pwrite(log.fileno(), b"\0", 10)),
    (10, b"", lambda log: os.pwrite(log.fileno(), b"\0", 10))],
    ids=["write", "truncate", "mapping", "growth in the range", "growth into the range"])
def test_wait_ends_on_a_change(lone_broker, wire, served, offset, seen, change):
    begin_wait(lone_broker, wire, served / "log", offset, seen, length=4)
    with (served / "log").open("r+b") as log:
        change(log)
        assert wire.changed()


def test_wait_ends_when_the_file_is_replaced_by_its_like(lone_broker, wire, served):
    (served / "new").write_bytes(b"0123456789")
    begin_wait(lone_broker, wire, served / "log", 0, b"0123")
    (served / "new").rename(served / "log")
    assert wire.changed()


def test_wait_ends_when_the_file_is_deleted(lone_broker, wire, served):
    begin_wait(lone_broker, wire, served / "log", 0, b"0123")
    (served / "log").unlink()
    assert refusal(wire.changed).code == protocol.MISSING


def test_next_request_ends_a_wait(lone_broker, wire, served):
    begin_wait(lone_broker, wire, served / "log", 0, b"0123")
    wire.send(protocol.READ, protocol.read_request(served / "log", [(0, 2)]))
    assert not wire.changed()
    assert wire.receive(protocol.DATA) == b"01"
