"""The demo, run as "make demo" runs it."""

import os
import pty
import re
import shlex
import subprocess
import sys

import pytest

from support.installation import CHECKOUT

pytestmark = pytest.mark.corpus


@pytest.fixture
def demo(scratch):
    """Starts the demo, and checks afterwards that it has left no file behind."""
    def start(*arguments, terminal=None):
        return subprocess.Popen(
            [sys.executable, "-m", "demo", *arguments], text=True, stderr=subprocess.STDOUT,
            stdin=terminal or subprocess.DEVNULL, stdout=terminal or subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": str(CHECKOUT / "test"), "TMPDIR": str(scratch)})

    yield start
    assert list(scratch.iterdir()) == []


def test_demo_shows_rows_and_cleans_up(demo, movies):
    process = demo("--data-file", movies.folder / "data.mdf.xz",
                   "--log-file", movies.folder / "log.ldf.xz")
    output, _ = process.communicate()
    assert process.returncode == 0, output
    rows = sum(table["row_count"] for table in movies.tables)
    for expected in ("streaming", "dbo.person_role", f"{rows} rows in 6 tables", "psql -h"):
        assert expected in output


def test_demo_stays_up_on_a_terminal(demo, movies):
    ours, theirs = pty.openpty()
    process = demo("--data-file", movies.data_file, terminal=theirs)
    os.close(theirs)
    try:
        output = b""
        while b"Press Enter" not in output:
            output += os.read(ours, 4096)
        psql = shlex.split(re.search(r"^ +(\S*psql -h .*)$", output.decode(), re.MULTILINE)[1])
        assert subprocess.check_output([*psql, "-XAtc", "SELECT count(*) FROM dbo.genre"]) == b"5\n"
        os.write(ours, b"\n")
        assert process.wait() == 0
    finally:
        process.terminate()
        process.wait()
        os.close(ours)


@pytest.mark.parametrize("given, message", [("absent.mdf", "cannot read"),
                                            ("log.ldf.xz", "wrong-file-kind")])
def test_demo_explains_a_bad_file(demo, movies, given, message):
    process = demo("--data-file", movies.folder / given)
    output, _ = process.communicate()
    assert process.returncode == 1 and message in output and "Traceback" not in output
