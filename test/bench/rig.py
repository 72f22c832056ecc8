"""The servers of a benchmark run, and the clocks."""

import contextlib
import gc
import os
import shutil
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from bench import workload
from bench.source import EmbeddedStandIn
from support import installation
from support.broker import Broker
from support.cluster import Cluster
from support.live import SourceDatabase
from support.live_pipeline import LivePipeline
from support.modes import setup_for
from support.servers import broker_options

DURABLE = {"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "16GB", "wal_level": "logical",
           "checkpoint_timeout": "1h", "statement_timeout": "0", "autovacuum": "off",
           "wal_retrieve_retry_interval": "10ms"}


class Timing(NamedTuple):
    seconds: float
    cpu: dict

    def __str__(self):
        return f"{self.seconds:.2f} s; CPU " + ", ".join(
            f"{name} {seconds:.2f} s" for name, seconds in self.cpu.items())


def cpu_seconds(pid):
    """With all its threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def median(timings):
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]


def percentile(values, percent):
    return statistics.quantiles(values, n=100)[percent - 1]


def poll(condition, pause=0.01):
    while not (result := condition()):
        time.sleep(pause)
    return result


class Rig:
    def __init__(self, stack, runs, scale):
        self.stack, self.runs, self.scale = stack, range(runs), scale
        self.folder = installation.scratch_folder("bench")
        stack.callback(shutil.rmtree, self.folder)
        (self.folder / "source").mkdir()
        self.cluster = stack.enter_context(Cluster(DURABLE))
        self.server = stack.enter_context(EmbeddedStandIn(self.folder / "source"))
        self.broker = stack.enter_context(Broker(installation.program("sqlcapture-broker"),
                                                 self.folder / "source", self.folder / "broker"))

    def scaled(self, count):
        return int(count * self.scale) // 100 * 100

    @contextlib.contextmanager
    def databases(self):
        """A new source, and a new target."""
        with SourceDatabase(self.server) as source, self.cluster.create_database() as target:
            target.execute(workload.ROW_FUNCTION)
            yield source, target
            self.cluster.drop_database(target)
        self.server.recorder.replies.clear()
        gc.collect()

    def pipeline(self, source, target, mode="log", **options):
        setup = setup_for(mode, source)
        setup.prepare()
        source.create_server(target, **{**broker_options(self.broker), **options})
        pipeline = LivePipeline.create(target, "erp", "erp", mode=mode)
        pipeline.source = source
        return pipeline

    def catch_up(self, pipeline):
        """From the start of a paused pipeline until it is current. It is paused again."""
        pipeline.database.execute("CHECKPOINT")
        began, broker = time.monotonic(), cpu_seconds(self.broker.process.pid)
        pipeline.start().wait_until_current(timeout="1 h")
        timing = Timing(time.monotonic() - began, {
            "worker": cpu_seconds(pipeline.status().worker_pid),
            "broker": cpu_seconds(self.broker.process.pid) - broker})
        pipeline.pause()
        return timing

    def idle_share(self, worker, seconds=10):
        """Of a core, for the worker and the broker."""
        before = cpu_seconds(worker) + cpu_seconds(self.broker.process.pid)
        time.sleep(seconds)
        return (cpu_seconds(worker) + cpu_seconds(self.broker.process.pid) - before) / seconds


class Bookmark:
    """Takes a paused pipeline back to where it is now, so that it can do the same work again."""

    def __init__(self, pipeline):
        self.database = pipeline.database
        self.database.execute("CREATE TABLE public.bookmark AS TABLE sqlcapture.pipeline_position")

    def go_back(self, statements):
        self.database.tamper("DELETE FROM sqlcapture.pipeline_position; INSERT INTO"
                             f" sqlcapture.pipeline_position TABLE public.bookmark; {statements}")


def refill(table, rows):
    return f"TRUNCATE {table}; INSERT INTO {table} {rows}"
