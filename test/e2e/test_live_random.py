"""Seeded random workloads, under faults at random points, end with the target equal to the source.
"""

import os
import random

import pytest

from support import workload
from support.sqlserver import StandIn
from support.workload import SEEDS, Writer, Writers

pytestmark = pytest.mark.every_mode

ROUNDS = 12

# Both come from one snapshot, so the sum must be zero whenever the status vouches for it.
BALANCE = """
    SELECT s.rows_ahead = 0 AND t.state = 'current', (SELECT sum(balance) FROM dbo.account)
    FROM sqlcapture.status AS s, sqlcapture.tables AS t WHERE t.source_table = 'account'"""


class Chaos:
    def __init__(self, pipeline, seed):
        self.pipeline, self.chance = pipeline, random.Random(seed)
        self.cluster = pipeline.database.cluster
        self.balances_checked = 0

    def strike(self):
        self.chance.choice([self.terminate_worker, self.terminate_worker, self.kill_broker,
                            self.crash_postgres, self.pause, self.reload_a_table,
                            self.cut_connections])()

    def check_balance(self):
        (is_vouched_for, total), = self.pipeline.database.query(BALANCE)
        assert total == 0 or not is_vouched_for
        self.balances_checked += is_vouched_for

    def terminate_worker(self):
        self.pipeline.database.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND backend_type = %s",
            self.chance.choice(["sqlcapture pipeline", "sqlcapture loader"]))

    def kill_broker(self):
        self.pipeline.broker.kill()
        self.pipeline.broker.start()

    def crash_postgres(self):
        self.cluster.crash()
        self.cluster.start()

    def pause(self):
        self.pipeline.pause().start()

    def reload_a_table(self):
        self.pipeline.reload(self.chance.choice(self.reloadable()))

    def reloadable(self):
        return ["account"] + [table.name for table in workload.TABLES
                              if self.pipeline.may_load_forwarded_rows or "heap" not in table.name]

    def cut_connections(self):
        source = self.pipeline.source
        if isinstance(source.server, StandIn):
            source.server.disconnect(source.login)


def run(pipeline, seed, faults):
    source = pipeline.source
    chaos = Chaos(pipeline, seed)
    with Writers([Writer(source.connect(), f"{seed}/{number}") for number in range(3)]) as writers:
        pipeline.start()
        for _ in range(ROUNDS):
            goal = writers.transactions + chaos.chance.randrange(5, 40)
            pipeline.wait_for(lambda: chaos.check_balance() or writers.transactions >= goal)
            if faults:
                chaos.strike()
        pipeline.wait_until_current()
    assert pipeline.assert_equal_to_source() > 0
    chaos.check_balance()
    assert chaos.balances_checked > 0
    assert pipeline.status().rows_ahead == 0
    assert pipeline.problems() == []


@pytest.fixture
def prepared(private_sqlserver, live_pipeline, request):
    """A pipeline on tables with rows. The stand-in gets the settings; a real server has its own."""
    def prepare(seed, rows, settings=None, **of_source):
        source = request.getfixturevalue("sqlserver") if os.environ.get("SQLSERVER") \
            else private_sqlserver(**of_source)
        workload.create_tables(source)
        Writer(source.connect(), seed).fill(rows)
        pipeline = live_pipeline(source, settings={"load_chunk_rows": 7, **(settings or {})})
        pipeline.may_load_forwarded_rows = of_source.get("forwarded_physloc") == "new"
        return pipeline

    return prepare


@pytest.mark.parametrize("seed", SEEDS)
def test_writes_during_the_load_and_faults_throughout(prepared, seed):
    run(prepared(seed, 40, forwarded_physloc="new", commit_delay_ms=2), seed, faults=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_with_no_row_cache_and_a_log_that_is_flushed_late(prepared, seed):
    pipeline = prepared(seed, 40, {"row_cache": 0}, forwarded_physloc="new", lazy_flush_ms=0)
    run(pipeline, seed, faults=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_when_forwarded_rows_are_reported_at_home(prepared, seed):
    pipeline = prepared(seed, 40, forwarded_physloc="home", version="2019")
    pipeline.start().wait_until_current()
    run(pipeline, seed, faults=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_under_accelerated_recovery(prepared, seed):
    pipeline = prepared(seed, 40, forwarded_physloc="new")
    source = pipeline.source
    source.execute(f"ALTER DATABASE {source.name} SET ACCELERATED_DATABASE_RECOVERY = ON")
    run(pipeline, seed, faults=True)
