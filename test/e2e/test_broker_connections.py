"""Who may connect to the broker, for how long, and what it does with frames that are wrong."""

import random
import resource
import select
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from support import broker_wire as protocol
from support.broker_wire import Wire, read_request, refusal, string, wait_request
from support.waiting import wait_for

MAX_STRANGERS = 64


def is_admitted(broker):
    with Wire(broker) as wire:
        return refusal(wire.greet) is None


def test_older_tls_and_plain_text_get_nothing(lone_broker):
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        Wire(lone_broker, newest_tls=ssl.TLSVersion.TLSv1_2)
    with protocol.tcp(lone_broker) as plain:
        plain.sendall(b"GET /log HTTP/1.0\r\n\r\n")
        assert protocol.read_to_end(plain) == b""


def test_only_the_whole_token_is_accepted(lone_broker):
    token = lone_broker.token
    for wrong in ["", token[:-1], token + "0", token + "\0", token[:-1] + "x", token * 8]:
        with Wire(lone_broker) as wire:
            assert refusal(wire.greet, wrong).code == protocol.TOKEN
            assert wire.is_closed()


def test_nothing_is_served_before_the_greeting(lone_broker, served):
    for kind, payload in [(protocol.STAT, string(served / "log")), (protocol.LIST, string(served)),
                          (protocol.READ, read_request(served / "log", [(0, 1)])),
                          (protocol.WAIT, wait_request(served / "log", 0, b"x")), (0x40, b"")]:
        with Wire(lone_broker) as wire:
            wire.send(kind, payload)
            assert refusal(wire.receive, None).code == protocol.MALFORMED
            assert wire.is_closed()


def test_request_that_follows_a_wrong_token_is_not_answered(lone_broker, served):
    frames = [(protocol.HELLO, b"SQLCAPBR\1\0\1\0" + string("0" * 64)),
              (protocol.READ, read_request(served / "log", [(0, 1)]))]
    with Wire(lone_broker) as wire:
        wire.socket.sendall(b"".join(struct.pack("<IHH", len(payload), kind, 0) + payload
                                     for kind, payload in frames))
        assert refusal(wire.receive, None).code == protocol.TOKEN
        assert wire.is_closed()


def test_version_is_negotiated(lone_broker):
    with Wire(lone_broker) as wire:
        assert wire.greet(versions=(1, 9)).version == 1
    with Wire(lone_broker) as wire:
        assert refusal(wire.greet, versions=(2, 9)).code == protocol.VERSION


def test_later_additions_are_borne(wire, served):
    wire.send(0x40, b"a request from a later release")
    assert refusal(wire.receive, None).code == protocol.UNKNOWN_REQUEST
    wire.send(protocol.READ, read_request(served / "log", [(2, 3)]) + b"a later field")
    assert wire.receive(protocol.DATA) == b"234"


@pytest.mark.parametrize("greeted, limit", [(False, 1024), (True, protocol.MAX_PAYLOAD)])
def test_oversized_frame_is_refused_by_its_header(lone_broker, greeted, limit):
    with Wire(lone_broker) as wire:
        if greeted:
            wire.greet()
        wire.socket.sendall(struct.pack("<IHH", limit + 1, protocol.HELLO, 0))
        assert refusal(wire.receive, None).code == protocol.MALFORMED
        assert wire.is_closed()


@pytest.mark.parametrize("kind, payload", [
    (protocol.STAT, b""),
    (protocol.STAT, string("/a\0b")),
    (protocol.LIST, string("/" * 4096)),
    (protocol.READ, read_request("/a", [(0, 1)] * 16001)),
    (protocol.READ, read_request("/a", [(2**63, 1)])),
    (protocol.WAIT, wait_request("/a", 0, b"", length=65537))], ids=range(6))
def test_malformed_request_ends_the_connection(wire, kind, payload):
    wire.send(kind, payload)
    assert refusal(wire.receive, None).code == protocol.MALFORMED
    assert wire.is_closed()


def test_client_over_the_limit_is_told_and_gets_in_later(start_broker):
    broker = start_broker("--max-connections", "2")
    with Wire(broker).greet():
        with Wire(broker).greet(), Wire(broker) as third:
            assert refusal(third.greet).code == protocol.FULL
        wait_for(lambda: is_admitted(broker))


def test_client_that_leaves_while_waiting_frees_its_place(start_broker, served):
    broker = start_broker("--max-connections", "1")
    with Wire(broker).greet() as wire:
        wire.begin_wait(served / "log", 0, b"0123")
    wait_for(lambda: is_admitted(broker))


def test_silent_strangers_keep_no_client_out(start_broker, served):
    broker = start_broker("--max-connections", "3", "--handshake-timeout", "3600")
    with ExitStack() as stack:
        before = stack.enter_context(Wire(broker).greet())
        slow = stack.enter_context(Wire(broker, source=("127.0.0.2", 0)))
        silent = [stack.enter_context(protocol.tcp(broker)) for _ in range(3 * MAX_STRANGERS)]
        with Wire(broker) as after:
            assert protocol.read_to_end(silent[0]) == b""
            assert after.greet().read(served / "log") == before.read(served / "log")

        # It is the oldest stranger, but its host is not the one that floods.
        assert slow.greet().read(served / "log") == b"0123456789"


def test_silence_ends_a_connection(start_broker):
    broker = start_broker("--handshake-timeout", "2", "--idle-timeout", "1")
    with protocol.tcp(broker) as plain, Wire(broker) as stranger, Wire(broker).greet() as idle:
        assert idle.idle_timeout_ms == 1000
        assert protocol.read_to_end(plain) == b""
        assert stranger.is_closed() and idle.is_closed()


@pytest.mark.parametrize("greeted", [False, True])
def test_frame_that_trickles_in_gets_no_more_time(start_broker, greeted):
    broker = start_broker("--idle-timeout" if greeted else "--handshake-timeout", "1")
    with Wire(broker) as wire:
        if greeted:
            wire.greet()
        wire.socket.sendall(struct.pack("<IHH", 1024, protocol.HELLO, 0))
        with suppress(OSError):
            for _ in range(1024):
                wire.socket.sendall(b"x")
                if select.select([wire.socket], [], [], 0.1)[0]:
                    break
        broker.wait_for_log("disconnected: timed out")


def test_running_out_of_descriptors_passes(start_broker, served):
    broker = start_broker("--handshake-timeout", "3600")
    resource.prlimit(broker.process.pid, resource.RLIMIT_NOFILE, (16, 16))
    with ExitStack() as stack:
        for _ in range(32):
            stack.enter_context(protocol.tcp(broker))
        broker.wait_for_log("could not take a connection: Too many open files")
    with Wire(broker).greet() as wire:
        wait_for(lambda: refusal(wire.read, served / "log") is None)


def test_low_soft_limit_on_descriptors_is_raised(start_broker):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard - 1, hard))
    try:
        broker = start_broker()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert resource.prlimit(broker.process.pid, resource.RLIMIT_NOFILE) == (hard, hard)


def test_client_that_stops_reading_is_dropped(start_broker, served):
    with (served / "huge").open("wb") as huge:
        huge.truncate(2**32)
    broker = start_broker("--write-timeout", "1", "--max-connections", "1")
    with Wire(broker).greet() as stalled:
        stalled.send(protocol.READ, read_request(served / "huge", [(0, 2**32)]))
        broker.wait_for_log("disconnected: timed out")
        wait_for(lambda: is_admitted(broker))


def test_clients_are_served_together(lone_broker, served):
    content = random.Random(1).randbytes(1_000_000)
    (served / "log").write_bytes(content)
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        wires = [stack.enter_context(Wire(lone_broker).greet()) for _ in range(8)]
        reads = pool.map(lambda i: wires[i].read(served / "log", i) == content[i:], range(8))
        assert all(reads)
