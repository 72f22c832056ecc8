"""Faults at random, and the invariant that must hold throughout."""

import random

from support.sqlserver import StandIn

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
        if self.pipeline.broker:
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
        return sorted(name for name in self.pipeline.table_states()
                      if self.pipeline.may_load_forwarded_rows or "heap" not in name)

    def cut_connections(self):
        source = self.pipeline.source
        if isinstance(source.server, StandIn):
            source.server.disconnect(source.login)
