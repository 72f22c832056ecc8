"""A source that accepts a connection and then says nothing."""

from support.relay import Relay


def test_pause_returns_while_the_worker_waits_to_log_in(sqlserver, follow, database):
    pipeline = follow("CREATE TABLE t (id int PRIMARY KEY)", settings={"source_timeout": "2s"})
    with Relay(sqlserver.standin.port, lambda link: setattr(link, "is_stalled", True)) as relay:
        database.execute("ALTER SERVER erp OPTIONS (SET port %s)", str(relay.port))
        pipeline.wait_for(relay.links)
        database.execute("SET sqlcapture.source_timeout = '1s'; SET statement_timeout = '15s'")
        assert pipeline.pause().status().state == "paused"
