"""Lag over a slow link, with one table tracked and with 800, of which one is written."""

import contextlib
import random
import statistics
import time

from bench.rig import poll
from standin.tds import connection
from support.modes import MODES, setup_for

TABLES = 800
ROUND_TRIP_MS = 20
CHANGES = 30


class Stopwatch:
    """Answers requests without recordings, and notes when the stand-in worked on one login's."""

    def __init__(self, execute, login):
        self.execute, self.login, self.spans = execute, login, []

    def __call__(self, executor, *request):
        began = time.monotonic()
        self.execute(executor, *request)
        if executor.session.login.name == self.login:
            self.spans.append((began, time.monotonic()))

    def seconds_since(self, moment):
        return sum(max(end - max(start, moment), 0) for start, end in self.spans)


@contextlib.contextmanager
def slow_link(rig, source):
    connection._execute = stopwatch = Stopwatch(rig.server.recorder.execute, source.login)
    rig.server.configure(round_trip_ms=ROUND_TRIP_MS)
    try:
        yield stopwatch
    finally:
        rig.server.configure(round_trip_ms=0)
        connection._execute = rig.server.recorder


def measure(rig, source, target):
    """Medians in milliseconds: the lag, and what is left of it without the stand-in's work."""
    lags, rests, pauses = [], [], random.Random(1)
    with slow_link(rig, source) as stopwatch:
        for id in range(CHANGES):
            time.sleep(pauses.uniform(0.1, 0.3))
            source.execute(f"INSERT t0 VALUES ({id})")
            began = time.monotonic()
            poll(lambda: target.query(f"SELECT FROM dbo.t0 WHERE id = {id}"), pause=0.002)
            lags.append(time.monotonic() - began)
            rests.append(lags[-1] - stopwatch.seconds_since(began))
    assert target.column("SELECT id FROM dbo.t0 ORDER BY id") == list(range(CHANGES))
    return statistics.median(lags) * 1000, statistics.median(rests) * 1000


def one_busy_table(rig):
    for mode in MODES:
        for count in 1, max(rig.scaled(TABLES), 100):
            with rig.databases() as (source, target), contextlib.closing(
                    setup_for(mode, source)) as setup:
                for number in range(count):
                    source.execute(f"CREATE TABLE t{number} (id int PRIMARY KEY)")
                _, options = setup.server_options(lambda _: (rig.broker, {}))
                pipeline = rig.pipeline(source, target, mode, **options)
                pipeline.start().wait_until_current(timeout="1 h")
                lag, rest = measure(rig, source, target)
                pipeline.pause()
            print(f"  {mode}, {count} tracked: {lag:.0f} ms; {rest:.0f} without the stand-in")
    return {}
