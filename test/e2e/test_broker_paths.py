"""The broker serves regular files under --allow-paths, and says nothing about the rest."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.broker_wire import FILE, MISSING, NOT_ALLOWED, Refused, Wire, refusal


@pytest.fixture
def outside(served):
    """Its name begins with the served folder's, which a careless comparison would allow."""
    folder = served.with_name("served-not")
    folder.mkdir()
    (folder / "log").write_bytes(b"private")
    return folder


def refusals(wire, path):
    """The distinct answers of all four requests, as (code, reason)."""
    def wait(path):
        wire.begin_wait(path, 0, b"", timeout_ms=0)
        wire.changed()

    return {refusal(ask, path).args for ask in (wire.stat, wire.read, wire.list, wait)}


def test_ways_to_an_allowed_file(wire, served):
    (served / "a" / "b").mkdir(parents=True)
    (served / "relative").symlink_to("log")
    (served / "absolute").symlink_to(served / "relative")
    (served / "deep").symlink_to("a/b")
    for path in ["/log", "./log", "a/../log", "../served/log", "relative", "absolute",
                 "deep/../../log"]:
        assert wire.read(f"{served}/{path}") == b"0123456789", path
    assert wire.list(f"{served}/a/").keys() == {"b"}


def test_all_that_is_outside_gets_one_answer(wire, served, outside):
    (served / "file").symlink_to(outside / "log")
    (served / "dangling").symlink_to(outside / "absent")
    (served / "folder").symlink_to("../served-not")
    (outside / "inward").symlink_to(served)
    paths = [outside, outside / "log", outside / "absent", outside / "log" / "below",
             outside / "inward" / "log", served.parent, "/", f"{served}/..",
             f"{served}/../served-not/log", served / "file", served / "dangling",
             served / "folder" / "log", served / "folder" / "absent"]
    assert set().union(*(refusals(wire, path) for path in paths)) == {
        (NOT_ALLOWED, "the path is outside --allow-paths")}
    assert wire.list(served).keys() == {"log"}


def test_detour_does_not_tell_what_exists_outside(wire, served, outside):
    for detour in [outside, outside.with_name("absent")]:
        assert wire.read(f"{detour}/../served/log") == b"0123456789"


def test_path_that_is_relative_missing_or_endless(wire, served):
    (served / "loop").symlink_to("loop")
    (served / "growing").symlink_to("growing/" + "x" * 250)
    for path, code in [("", NOT_ALLOWED), ("log", NOT_ALLOWED), (served / "loop", NOT_ALLOWED),
                       (served / "growing", NOT_ALLOWED), (served / "absent", MISSING),
                       (served / "log" / "below", MISSING), (served / ("x" * 300), MISSING)]:
        assert {answer[0] for answer in refusals(wire, path)} == {code}, path


def test_only_regular_files_are_read_and_only_folders_listed(wire, served):
    os.mkfifo(served / "fifo")
    assert refusals(wire, served / "fifo") == {(NOT_ALLOWED, "it is not a regular file")}
    assert refusal(wire.read, served).code == NOT_ALLOWED
    assert refusal(wire.list, served / "log").code == NOT_ALLOWED
    assert wire.list(served).keys() == {"log"}


def test_allowed_folder_given_by_a_link_and_link_between_folders(start_broker, served, outside):
    alias = served.with_name("alias")
    alias.symlink_to(served)
    (served / "across").symlink_to(outside / "log")
    with Wire(start_broker(allow_paths=[f"{alias}/", outside])).greet() as wire:
        assert wire.read(alias / "log") == wire.read(served / "log") == b"0123456789"
        assert wire.read(alias / "across") == b"private"
        assert wire.list(alias)["across"][:2] == (FILE, len("private"))


def test_state_folder_is_never_served(start_broker, served):
    state = served / "state"
    with Wire(start_broker(state_dir=state)).greet() as wire:
        (served / "soft").symlink_to(state / "identity.pem")
        os.link(state / "token", served / "hard")
        for path in [state, state / "token", state / "absent", served / "soft", served / "hard"]:
            assert refusals(wire, path) == {(NOT_ALLOWED, "the path is outside --allow-paths")}
        assert wire.list(served).keys() == {"log"}


def test_folder_swapped_for_a_link_during_requests(wire, served, outside):
    (served / "folder").mkdir()
    (served / "folder" / "log").write_bytes(b"public")
    (served / "link").symlink_to(outside)
    done = threading.Event()
    answers = set()

    def swap():
        while not done.is_set():
            for name in ("folder", "link"):
                (served / name).rename(served / "changing")
                (served / "changing").rename(served / name)

    with ThreadPoolExecutor(1) as pool:
        swapping = pool.submit(swap)
        try:
            for _ in range(2000):
                try:
                    answers.add(wire.read(served / "changing" / "log"))
                except Refused as refused:
                    answers.add(refused.code)
        finally:
            done.set()
        swapping.result()
    assert answers <= {b"public", MISSING, NOT_ALLOWED}
