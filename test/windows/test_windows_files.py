"""Paths, reads and waits through the Windows broker."""

import os
import random

import pytest

from support import broker_wire as protocol
from support.broker_wire import Wire, refusal
from support.wine import windows_path

DIGITS = b"0123456789"


@pytest.fixture
def wire(start_windows_broker):
    with Wire(start_windows_broker()) as wire:
        yield wire.greet()


def test_spellings_of_an_allowed_file(wire, served):
    folder = windows_path(served)
    for path in [rf"{folder}\log", rf"{folder}\log".upper(), rf"{folder}\log".lower(),
                 f"Z:{served}/log", rf"\\?\{folder}\log", rf"{folder}\\.\absent\..\log",
                 rf"Z:\..\..{folder[2:]}\log", rf"{folder}\..\served/log"]:
        assert wire.read(path) == DIGITS, path
    assert wire.stat(folder + "\\").kind == protocol.FOLDER


def test_all_that_is_outside_gets_one_answer(wire, served):
    for name in ["secret", "served-too/log"]:
        (served.parent / name).parent.mkdir(exist_ok=True)
        (served.parent / name).write_text("secret")
    folder = windows_path(served)
    paths = [rf"{folder}\..\secret", rf"{folder}\..\absent", f"{folder}/../secret", "Z:\\",
             rf"{folder}-too\log", rf"C{folder[1:]}\log", rf"{folder}\..\state\token"]
    assert {refusal(wire.read, path).args for path in paths} == {
        (protocol.NOT_ALLOWED, "the path is outside --allow-paths")}


def test_paths_that_windows_would_reinterpret(wire, served):
    folder = windows_path(served)
    for path, reason in [("log", "not absolute"), ("Z:log", "not absolute"), ("", "not absolute"),
                         (f"{served}/log", "not absolute"), ("\\\\", "not absolute"),
                         (rf"\\.\{folder}\log", "device"), (r"\\?\GLOBALROOT\x", "device"),
                         (rf"{folder}\log::$DATA", "character"), (rf"{folder}\l*", "character"),
                         (rf"{folder}\log.", "ends in"), (rf"{folder}\log ", "ends in"),
                         (rf"{folder}\.. \x", "ends in"), (f"{folder}\\\udcff", "UTF-8")]:
        refused = refusal(wire.read, path)
        assert refused.code == protocol.NOT_ALLOWED and reason in refused.args[1], path
    for name in ["NUL", "CON", "absent", r"absent\log", r"log\log"]:
        assert refusal(wire.read, rf"{folder}\{name}").code == protocol.MISSING, name
    assert refusal(wire.read, folder).code == protocol.NOT_ALLOWED


def test_allowed_folders_as_people_type_them(start_windows_broker, served, tmp_path):
    deep = tmp_path.joinpath("Données 日本", "Program Files")
    deep.mkdir(parents=True)
    (deep / "журнал.ldf").write_bytes(b"deep")
    typed = [f"z:{served}/".upper(), " " + windows_path(tmp_path / "Données 日本") + "\\"]
    with Wire(start_windows_broker(allow_paths=typed)).greet() as wire:
        assert wire.read(windows_path(served / "log")) == DIGITS
        assert wire.read(windows_path(deep / "журнал.ldf").upper()) == b"deep"
        assert set(wire.list(windows_path(deep))) == {"журнал.ldf"}


def test_whole_drive_and_share(wine, start_windows_broker, served):
    """Both are this folder: Wine looks for drives and shares among the prefix's links."""
    devices = wine.prefix / "dosdevices"
    (devices / "unc" / "localhost").mkdir(parents=True)
    (devices / "unc" / "localhost" / "logs").symlink_to(served)
    (devices / "l:").symlink_to(served)
    with Wire(start_windows_broker(allow_paths=["L:\\", r"\\localhost\logs"])).greet() as wire:
        for path in [r"L:\log", r"l:\..\log", r"\\LOCALHOST\Logs\log", "//localhost/logs/../log",
                     r"\\?\UNC\localhost\logs\log"]:
            assert wire.read(path) == DIGITS, path
        assert set(wire.list("L:\\")) == set(wire.list(r"\\localhost\logs")) == {"log"}
        assert refusal(wire.read, r"\\localhost\logs2\log").code == protocol.NOT_ALLOWED


def test_state_folder_is_never_served(start_windows_broker, served):
    broker = start_windows_broker(state_dir=served / "state")
    os.link(served / "state" / "token", served / "alias")
    with Wire(broker).greet() as wire:
        for name in ["state/token", "STATE/identity.pem", "state", "alias"]:
            assert refusal(wire.read, windows_path(served / name)).code == protocol.NOT_ALLOWED
        assert set(wire.list(windows_path(served))) == {"log"}


@pytest.mark.parametrize("name", ["backup.trn", "unbuffered.ldf"])
def test_reads_around_sectors_frames_and_the_end(wire, served, name):
    content = random.Random(3).randbytes(protocol.MAX_PAYLOAD + 5000)
    (served / name).write_bytes(content)
    edges = [0, 1, 4095, 4096, 4097, protocol.MAX_PAYLOAD, len(content) - 1, len(content),
             2**62 - 1]
    ranges = [(offset, length) for offset in edges for length in edges]
    assert wire.read_many(windows_path(served / name), ranges) == [
        content[offset:offset + length] for offset, length in ranges]


def test_size_time_and_identity(wire, served):
    log = windows_path(served / "log")
    with (served / "log").open("r+b") as file:
        file.seek(5 * 2**30)
        file.write(b"far")
    os.utime(served / "log", ns=(0, 1_700_000_000_123_456_000))
    before = wire.stat(log)
    assert before[:3] == (protocol.FILE, 5 * 2**30 + 3, 1_700_000_000_123_456)
    assert wire.list(windows_path(served)) == {"log": before}
    assert wire.read(log, 5 * 2**30 - 1) == b"\0far"

    (served / "new").write_bytes(b"new")
    (served / "new").rename(served / "log")
    assert wire.stat(log).identity != before.identity


def test_waits(wire, served):
    log = windows_path(served / "log")
    wire.begin_wait(log, 0, b"0123", timeout_ms=100)
    assert not wire.changed()
    wire.begin_wait(log, 0, b"0123")
    wire.send(protocol.STAT, protocol.string(log))
    assert not wire.changed() and wire.receive(protocol.INFO)
    wire.begin_wait(log, 0, b"0123")
    with (served / "log").open("r+b") as file:
        file.write(b"x")
    assert wire.changed()
