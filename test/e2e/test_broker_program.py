"""The broker's command line, credentials, starting and stopping."""

import json
import re
import stat
import subprocess

import pytest

from support import installation
from support.broker import Broker
from support.broker_wire import TOKEN, Wire, refusal


def command(*arguments):
    return [installation.program("sqlcapture-broker"), *arguments]


def run(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=60)


def test_version_is_the_release():
    release = json.loads((installation.CHECKOUT / "META.json").read_text())["version"]
    assert run("--version").stdout == f"sqlcapture-broker {release}\n"


def test_help_and_manual_name_the_same_options():
    manual = (installation.CHECKOUT / "docs" / "broker.md").read_text()
    assert set(re.findall(r"--[a-z][a-z-]+", run("--help").stdout)) == set(
        re.findall(r"^\| `(--[a-z-]+)", manual, re.MULTILINE))


def test_help_and_man_page_name_the_same_options():
    page = (installation.CHECKOUT / "docs" / "man" / "sqlcapture-broker.1").read_text()
    assert set(re.findall(r"--[a-z][a-z-]+", run("--help").stdout)) == set(
        re.findall(r"^\.TP\n\.BI? (--[a-z-]+)", page.replace("\\-", "-"), re.MULTILINE))


@pytest.mark.parametrize("arguments, complaint", [
    ("--allow-paths a --state-dir s", "--listen is required"),
    ("--listen 127.0.0.1:0 --state-dir s", "--allow-paths is required"),
    ("--show-credentials", "--state-dir is required"),
    ("--listen 7003", "HOST:PORT"),
    ("--listen :7003", "HOST:PORT"),
    ("--listen 127.0.0.1:65536", "from 0 to 65535"),
    ("--listen 127.0.0.1:", "from 0 to 65535"),
    ("--allow-paths a,,b", "empty folder name"),
    ("--allow-paths " + ",".join("a" * 65), "at most 64"),
    ("--max-connections 0", "from 1 to 1000"),
    ("--idle-timeout 5s", "from 1 to 86400"),
    ("--colour", "--colour"),
    ("stray", 'unexpected argument "stray"')])
def test_wrong_usage(arguments, complaint):
    result = run(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr and "--help" in result.stderr


@pytest.mark.parametrize("folder, complaint", [("absent", "No such file"),
                                               ("served/log", "Not a directory"),
                                               ("state", "never served")])
def test_unusable_allowed_folder(served, tmp_path, folder, complaint):
    result = run("--listen", "127.0.0.1:0", "--allow-paths", tmp_path / folder,
                 "--state-dir", tmp_path / "state")
    assert result.returncode == 1 and complaint in result.stderr


def test_port_in_use(lone_broker, served):
    result = run("--listen", f"127.0.0.1:{lone_broker.port}", "--allow-paths", served,
                 "--state-dir", lone_broker.state_dir)
    assert result.returncode == 1 and f"port {lone_broker.port}: Address" in result.stderr


def test_first_uses_that_race_agree_on_private_credentials(tmp_path):
    state = tmp_path / "new" / "state"
    racers = [subprocess.Popen(command("--state-dir", state, "--show-credentials"), text=True,
                               stdout=subprocess.PIPE, umask=0) for _ in range(8)]
    (output,) = {racer.communicate()[0] for racer in racers}
    assert re.fullmatch(r"fingerprint=SHA256:[0-9a-f]{64}\ntoken=[0-9a-f]{64}\n", output)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [state, *state.iterdir()]}
    assert modes == {"state": 0o700, "identity.pem": 0o600, "token": 0o600}


def test_serving_first_makes_the_credentials_that_are_shown_later(served, tmp_path):
    state = tmp_path / "state"
    serving = command("--listen", "127.0.0.1:0", "--allow-paths", served, "--state-dir", state)
    with subprocess.Popen(serving, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stderr.readline().rpartition(":")[2])
            shown = Broker(serving[0], served, state)
            shown.port = port
            with Wire(shown) as wire:
                assert wire.greet().fingerprint() == shown.fingerprint
        finally:
            process.terminate()


@pytest.mark.parametrize("name", ["token", "identity.pem"])
def test_secret_that_is_exposed_or_damaged_is_refused(tmp_path, name):
    show = ("--state-dir", tmp_path, "--show-credentials")
    run(*show)
    (tmp_path / name).chmod(0o640)
    assert "mode 0600" in run(*show).stderr
    (tmp_path / name).chmod(0o600)
    (tmp_path / name).write_text("short\n")
    result = run(*show)
    assert (result.returncode, result.stdout) == (1, "") and name in result.stderr


def test_deleting_a_secret_rotates_it_alone(start_broker):
    first = start_broker()
    first.stop()
    (first.state_dir / "token").unlink()
    second = start_broker()
    with Wire(second) as wire:
        assert wire.fingerprint() == first.fingerprint
        assert refusal(wire.greet, first.token).code == TOKEN

    second.stop()
    (first.state_dir / "identity.pem").unlink()
    with Wire(start_broker()) as wire:
        assert wire.greet(second.token).fingerprint() != first.fingerprint


def test_restart_after_a_kill_keeps_the_port_and_credentials(lone_broker, wire, served):
    port = lone_broker.port
    lone_broker.kill()
    assert lone_broker.start().port == port
    with Wire(lone_broker) as again:
        assert again.fingerprint() == wire.fingerprint()
        assert again.greet().read(served / "log") == b"0123456789"


def test_stopping_ends_connections(lone_broker, wire, served):
    wire.begin_wait(served / "log", 0, b"0123")
    with Wire(lone_broker) as stranger:
        lone_broker.stop()
        assert wire.is_closed() and stranger.is_closed()
    assert lone_broker.log().endswith("stopped\n")


def test_log_holds_no_token_and_no_forged_line(lone_broker, wire):
    with Wire(lone_broker) as stranger:
        refusal(stranger.greet, lone_broker.token[:-1])
    refusal(wire.stat, "/elsewhere\nforged")
    lone_broker.stop()
    assert lone_broker.token[:-1] not in lone_broker.log()
    assert '"/elsewhere?forged"' in lone_broker.log()
