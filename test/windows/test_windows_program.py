"""The Windows broker in a console and as a service."""

import hashlib
import re
import struct
from contextlib import ExitStack

import pytest

from support import broker_wire as protocol
from support.broker_wire import Wire, refusal
from support.installation import CHECKOUT
from support.waiting import wait_for
from support.wine import BROKER, WindowsBroker, windows_path

SERVICE = "sqlcapture-broker"


def test_help_and_manual_name_the_same_options(wine):
    manual = "".join((CHECKOUT / "docs" / name).read_text()
                     for name in ("broker.md", "broker-windows.md"))
    assert set(re.findall(r"--[a-z][a-z-]+", wine.run(BROKER, "--help").stdout)) == set(
        re.findall(r"^\| `(--[a-z-]+)", manual, re.MULTILINE))


@pytest.mark.parametrize("folder, more, status, complaint", [
    (r"\absent", [], 1, "No such file"),
    (r"\log", [], 1, "Not a directory"),
    (r"\..\STATE", [], 1, "never served"),
    ('" --idle-timeout 5', [], 1, "no backslash before a closing one"),
    ("", ["--colour"], 2, "colour"),
    ("", ["--service"], 1, "leave it out in a console")])
def test_wrong_start(wine, served, folder, more, status, complaint):
    result = wine.run(BROKER, "--listen", "127.0.0.1:0", "--allow-paths",
                      windows_path(served) + folder, "--state-dir",
                      windows_path(served.parent / "state"), *more)
    assert result.returncode == status and complaint in result.stderr


def test_port_in_use(wine, start_windows_broker, served):
    broker = start_windows_broker()
    result = wine.run(BROKER, "--listen", f"127.0.0.1:{broker.port}", "--allow-paths",
                      windows_path(served), "--state-dir", windows_path(broker.state_dir))
    assert result.returncode == 1 and f"could not listen on 127.0.0.1 port {broker.port}" in (
        result.stderr)


def test_secret_that_everyone_can_read_is_refused(wine, tmp_path):
    show = (BROKER, "--state-dir", windows_path(tmp_path / "new" / "state"), "--show-credentials")
    assert wine.run(*show).stdout == wine.run(*show).stdout != ""
    token = tmp_path / "new" / "state" / "token"
    assert token.stat().st_mode & 0o007 == 0
    token.chmod(0o644)
    result = wine.run(*show)
    assert (result.returncode, result.stdout) == (1, "") and "open to other users" in result.stderr


def test_state_is_opened_to_the_sid_of_the_service():
    parts = struct.unpack("<5I", hashlib.sha1(SERVICE.upper().encode("utf-16le")).digest())
    assert f"S-1-5-80-{'-'.join(map(str, parts))})".encode() in BROKER.read_bytes()


def test_deleting_the_token_rotates_it(start_windows_broker):
    first = start_windows_broker()
    first.stop()
    (first.state_dir / "token").unlink()
    second = start_windows_broker()
    with Wire(second) as old, Wire(second) as new:
        assert refusal(old.greet, first.token).code == protocol.TOKEN
        assert new.greet().fingerprint() == first.fingerprint


def test_strangers_get_nothing_and_keep_no_client_out(start_windows_broker, served):
    broker = start_windows_broker("--handshake-timeout", "3600", "--max-connections", "1")
    log = windows_path(served / "log")
    with ExitStack() as stack:
        assert refusal(stack.enter_context(Wire(broker)).read, log).code == protocol.MALFORMED
        silent = [stack.enter_context(protocol.tcp(broker)) for _ in range(100)]
        assert stack.enter_context(Wire(broker)).greet().read(log) == b"0123456789"
        assert protocol.read_to_end(silent[0]) == b""
        assert refusal(stack.enter_context(Wire(broker)).greet).code == protocol.FULL


def test_silence_ends_a_connection(start_windows_broker):
    broker = start_windows_broker("--handshake-timeout", "2", "--idle-timeout", "1")
    with protocol.tcp(broker) as plain, Wire(broker).greet() as idle:
        assert protocol.read_to_end(plain) == b"" and idle.is_closed()


def test_ctrl_c_ends_connections(start_windows_broker, served):
    broker = start_windows_broker()
    with Wire(broker).greet() as wire, Wire(broker) as stranger:
        wire.begin_wait(windows_path(served / "log"), 0, b"0123")
        broker.stop()
        assert wire.is_closed() and stranger.is_closed()
    assert broker.log().endswith("stopped\n")


@pytest.fixture
def start_service(wine, tmp_path):
    def start(folder):
        command = (f'"{windows_path(BROKER)}" --service --listen 127.0.0.1:0 --borrow-handles'
                   f' --allow-paths "{windows_path(folder)}"'
                   f' --state-dir "{windows_path(tmp_path / "state")}"')
        assert wine.run("sc", "create", SERVICE, "binPath=", command).returncode == 0
        wine.run("sc", "start", SERVICE)
        return WindowsBroker(wine.broker_script, [], tmp_path / "state")

    yield start
    wine.run("sc", "stop", SERVICE)
    wait_for(lambda: state_of_service(wine) == "STOPPED")
    wine.run("sc", "delete", SERVICE)


def state_of_service(wine):
    return re.search(r"STATE +: \d+ +(\w+)", wine.run("sc", "query", SERVICE).stdout)[1]


def test_service_serves_logs_and_stops(wine, start_service, served):
    (served / "erp.ldf").write_bytes(b"held")
    broker = start_service(served)
    wait_for(lambda: state_of_service(wine) == "RUNNING" and "listening" in broker.log())
    broker.port = int(re.search(r" UTC listening on 127.0.0.1:(\d+)\n", broker.log())[1])
    with Wire(broker).greet() as wire, wine.holding(served / "erp.ldf"):
        assert wire.read(windows_path(served / "erp.ldf")) == b"held"

        with (broker.state_dir / "broker.log").open("ab") as log:
            log.truncate(10 * 2**20)
        refusal(wire.stat, r"C:\elsewhere")
        assert "elsewhere" in (broker.state_dir / "broker.old.log").read_text()

        assert wine.run("sc", "stop", SERVICE).returncode == 0
        assert wire.is_closed()
    wait_for(lambda: state_of_service(wine) == "STOPPED")
    assert broker.log().endswith("stopped\n")


def test_service_that_cannot_start_logs_why(wine, start_service, served):
    broker = start_service(served / "absent")
    wait_for(lambda: state_of_service(wine) == "STOPPED")
    assert "in --allow-paths: No such file" in broker.log()
    assert re.search(r"SERVICE_EXIT_CODE +: 1 ", wine.run("sc", "query", SERVICE).stdout)
