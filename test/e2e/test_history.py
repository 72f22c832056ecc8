"""changes and net_changes, on real logs and in every mode."""

import datetime

import pytest

from support import corpus, rows
from support.database import quote_name
from support.replay import Replay, lived_unchanged_in_log, unchanged_since

UTC = datetime.timezone.utc
JOB = "CREATE TABLE job (id int PRIMARY KEY, s varchar(9)) INSERT job VALUES (1, 'a'), (2, 'b')"


def replays_changes(pair):
    checkpoint = pair.expected["earlier_checkpoint_lsn"]
    return pair.expected["log_matches_mdf"] and any(
        change[2] > (checkpoint or "") for table in pair.tables for change in table["changes"]
        if (unchanged_since(table, checkpoint) if checkpoint else lived_unchanged_in_log(table)))


def versions(pipeline, function="changes", bounds="", *parameters):
    return pipeline.database.query(
        f"SELECT operation, old::text, new::text FROM sqlcapture.{function}(NULL::dbo.job{bounds})",
        *parameters)


@pytest.mark.corpus
@pytest.mark.parametrize("pair", list(filter(replays_changes, corpus.pairs())), ids=repr)
def test_history_has_every_version_that_the_log_has(database, file_pipeline, scratch, pair):
    replay = Replay(pair, scratch)
    pipeline = replay.create(file_pipeline, history=True).start()
    replay.finish()
    for table in replay.tables:
        columns = "".join(f", (CASE operation WHEN 'delete' THEN old ELSE new END)"
                          f".{quote_name(each.target_column)}" for each in pipeline.columns(table))
        found = database.query(
            f"SELECT operation, commit_lsn::text, commit_time, is_exact{columns}"
            f" FROM sqlcapture.changes(NULL::{pipeline.target(table)})")
        assert [(*each[:4], rows.actual_rows(table, [each[4:]])) for each in found] == [
            (kind, commit, datetime.datetime.fromisoformat(time).replace(tzinfo=UTC), True,
             rows.expected_rows(table, [row]))
            for kind, _, commit, time, row in table["changes"] if commit > replay.start_lsn]


@pytest.mark.every_mode
def test_changes_and_net_changes(database, follow, mode):
    pipeline = follow(JOB, history=True)
    for statement in ("UPDATE job SET s = 'c' WHERE id = 1", "INSERT job VALUES (3, 'd')",
                      "UPDATE job SET s = 'e' WHERE id IN (1, 3)", "DELETE job WHERE id > 1"):
        pipeline.lookups_for(statement)
    assert versions(pipeline) == [
        ("update", "(1,a)", "(1,c)"), ("insert", None, "(3,d)"), ("update", "(1,c)", "(1,e)"),
        ("update", "(3,d)", "(3,e)"), ("delete", "(2,b)", None), ("delete", "(3,e)", None)]
    assert versions(pipeline, "net_changes") == [("update", "(1,a)", "(1,e)"),
                                                 ("delete", "(2,b)", None)]
    assert database.query("SELECT DISTINCT is_exact, abs(extract(epoch FROM now() - commit_time))"
                          " < 300 FROM sqlcapture.changes(NULL::dbo.job)") == [
                              (mode != "change_tracking", True)]


def test_ranges_by_lsn_and_by_time(database, follow):
    pipeline = follow(JOB, history=True)
    for text in "xyz":
        pipeline.lookups_for(f"WAITFOR DELAY '00:00:00.010' UPDATE job SET s = '{text}' WHERE id=1")
    first, second, _ = database.records("SELECT * FROM sqlcapture.changes(NULL::dbo.job)")
    middle = [("update", "(1,x)", "(1,y)")]
    assert versions(pipeline, "changes", ", %s, %s", first.commit_lsn, second.commit_lsn) == middle
    assert versions(pipeline, "changes", ", since => %s, until => %s",
                    first.commit_time, second.commit_time) == middle
    assert database.query("SELECT sqlcapture.lsn_at('dbo.job', %s), sqlcapture.time_of('dbo.job',"
                          " %s)", second.commit_time, second.commit_lsn) == [
                              (second.commit_lsn, second.commit_time)]
    for bound in "after_lsn => '1:1:1'", "through_lsn => 'ffff:1:1'", "since => '2001-01-01'":
        error = database.fails("22023", f"SELECT sqlcapture.changes(NULL::dbo.job, {bound})")
        assert "outside the history" in error.message_primary


def test_a_row_that_was_read_again_is_marked(database, follow):
    pipeline = follow("CREATE TABLE job (id int PRIMARY KEY, s varchar(max))"
                      " INSERT job VALUES (1, 'a')", history=True)
    assert pipeline.lookups_for("UPDATE job SET s = REPLICATE(CAST('b' AS varchar(max)), 20000)")
    assert database.query("SELECT operation, is_exact, (old).s, length((new).s)"
                          " FROM sqlcapture.changes(NULL::dbo.job)") == [
                              ("update", False, "a", 20000)]


def test_a_truncation_and_a_reload_break_net_changes(database, follow):
    pipeline = follow(JOB, history=True)
    pipeline.lookups_for("TRUNCATE TABLE job")
    pipeline.reload("dbo.job").wait_until_current()
    assert [operation for operation, _, _ in versions(pipeline)] == ["truncate", "reload"]
    database.fails("22023", "SELECT sqlcapture.net_changes(NULL::dbo.job)")


def test_retention_moves_the_range(database, follow):
    pipeline = follow(JOB, history=True)
    start = database.one("SELECT after_lsn FROM sqlcapture.history_range('dbo.job')")
    pipeline.lookups_for("DELETE job WHERE id = 1")
    pipeline.lookups_for("DELETE job")
    pipeline.pause().configure(history_retention=0).start().wait_until_current()
    assert versions(pipeline) == []
    database.fails("22023", "SELECT sqlcapture.changes(NULL::dbo.job, %s)", start)


def test_history_takes_the_option_and_the_right_to_select(database, follow):
    follow(JOB)
    database.fails("55000", "SELECT sqlcapture.changes(NULL::dbo.job)")
    database.execute("CREATE ROLE guest LOGIN; GRANT USAGE ON SCHEMA dbo TO guest")
    with database.session("guest") as guest:
        guest.fails("42501", "SELECT sqlcapture.changes(NULL::dbo.job)")
