"""Pipelines that read through the Windows broker."""

from pathlib import Path

import pytest

from support import corpus
from support.pipeline import Pipeline
from support.replay import Replay
from support.servers import broker_options, create_server
from support.wine import windows_path

MATCHING = [pair for pair in corpus.pairs() if pair.expected["log_matches_mdf"]]


@pytest.fixture
def file_pipeline(database, start_windows_broker, scratch):
    broker = start_windows_broker("--borrow-handles", allow_paths=[corpus.cache_folder(), scratch])

    def create(data_file, log_file, **arguments):
        create_server(database, "files", data_file=windows_path(data_file),
                      log_file=windows_path(log_file), **broker_options(broker))
        return Pipeline.create(database, "erp", "files", **arguments)

    return create


@pytest.mark.corpus
@pytest.mark.parametrize("pair", MATCHING, ids=repr)
def test_every_pair_is_loaded_and_its_log_read(database, file_pipeline, pair):
    pipeline = file_pipeline(pair.data_file, pair.log_file).start().wait_until_current()
    pipeline.assert_current(*pair.tables)
    assert database.one("SELECT count(*) FROM sqlcapture.log_records(%s, 'files')",
                        windows_path(pair.log_file)) == pair.expected["records"]


@pytest.mark.corpus
def test_locked_log_is_followed_across_a_restart_of_its_holder(wine, file_pipeline, scratch):
    replay = Replay(corpus.Pair("v904-library-bookcards"), scratch)
    with wine.holding(replay.writer.path):
        replay.create(file_pipeline).start()
        replay.advance_halfway()
    replay.pipeline.wait_for_state("retrying")
    with wine.holding(replay.writer.path):
        replay.finish()


@pytest.fixture
def start_log_broker(start_windows_broker):
    def start(source, options=("--borrow-handles",)):
        broker = start_windows_broker(*options, allow_paths=[Path(source.log_path).parent])
        return broker, {**broker_options(broker), "log_file": windows_path(source.log_path)}

    return start


def test_live_source_with_a_locked_log(wine, sqlserver, follow):
    with wine.holding(sqlserver.log_path):
        pipeline = follow("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT t VALUES (1, 1)")
        sqlserver.execute("INSERT t VALUES (2, 2); UPDATE t SET n = 7 WHERE id = 1")
        pipeline.assert_equal_to_source()
        assert "through the handle of process" in pipeline.broker.log()


def test_readiness_says_that_the_log_is_locked(wine, database, sqlserver, start_log_broker):
    sqlserver.execute("CREATE TABLE t (id int PRIMARY KEY)")
    server = sqlserver.create_server(database, **start_log_broker(sqlserver, options=())[1])
    failures = ("SELECT requirement, detail FROM sqlcapture.readiness(%s, mode => 'log')"
                " WHERE NOT ok AND severity = 'error'")
    assert database.query(failures, server) == []
    with wine.holding(sqlserver.log_path):
        (requirement, detail), = database.query(failures, server)
    assert requirement == "log-file"
    assert "the file is locked" in detail and "use mode backup or polling" in detail


@pytest.mark.modes("backup")
def test_mode_backup_does_without_the_locked_log(wine, sqlserver, follow):
    with wine.holding(sqlserver.log_path):
        pipeline = follow("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT t VALUES (1, 1)",
                          options={"backup_path": windows_path(sqlserver.backup_folder()) + "\\"})
        sqlserver.execute("INSERT t VALUES (2, 2); UPDATE t SET n = 7 WHERE id = 1")
        pipeline.assert_equal_to_source()
        assert "through the handle of process" not in pipeline.broker.log()
