"""alter_table, and the guard against local writes."""

import psycopg2
import pytest

from support.extras import UsersExtras

PEOPLE = """
    CREATE TABLE person (id int PRIMARY KEY, secret varchar(9), age int, seen datetimeoffset)
    INSERT person VALUES (1, 'a', 10, '2031-03-04 10:00:00.1234567 +02:00'), (2, 'b', 40, NULL)
            CREATE TABLE other (id int PRIMARY KEY)"""


def test_a_new_name_needs_no_reload(database, follow):
    pipeline = follow(PEOPLE)
    pipeline.alter_table("person", target_name="Staff List", target_schema="hr")
    pipeline.lookups_for("UPDATE person SET age = 11")
    assert pipeline.target_of("person") == 'hr."Staff List"'
    assert [table.generation for table in pipeline.tables()] == [1, 1]


@pytest.mark.every_mode
def test_an_excluded_column_stays_out_through_ddl_and_healing(sqlserver, live_pipeline):
    sqlserver.execute(PEOPLE)
    pipeline = live_pipeline().alter_table("person", exclude_columns=["SECRET", "seen"])
    pipeline.start().wait_until_current()
    sqlserver.execute("UPDATE person SET secret = 'longer', age = 5 WHERE id = 1")
    sqlserver.execute("ALTER TABLE person ALTER COLUMN age bigint")
    assert pipeline.wait_until_current().select("person") == [(1, 5), (2, 40)]


def test_text_keeps_the_seventh_digit_and_the_offset(database, follow):
    pipeline = follow(PEOPLE)
    extras = UsersExtras(database, "dbo.person")
    pipeline.alter_table("person", column_types='{"seen": "text"}').wait_until_current()
    pipeline.source.execute("UPDATE person SET seen = '2031-01-01 00:00:00.0000001 -05:30'"
                            " WHERE id = 2")
    assert pipeline.wait_until_current().select("person", "id, seen") == [
        (1, "2031-03-04 10:00:00.1234567+02:00"), (2, "2031-01-01 00:00:00.0000001-05:30")]
    extras.assert_intact()


@pytest.mark.every_mode
def test_rows_enter_and_leave_a_filter(follow):
    pipeline = follow(PEOPLE).alter_table("person", row_filter="age >= 18")
    for change, rows in [("UPDATE person SET age = 41 WHERE id = 2", [(2, "b", 41)]),
                         ("UPDATE person SET age = 20 WHERE id = 1", [(1, "a", 20), (2, "b", 41)]),
                         ("UPDATE person SET age = NULL WHERE id = 2", [(1, "a", 20)]),
                         ("DELETE person INSERT person (id, age) VALUES (3, 1), (4, 99)",
                          [(4, None, 99)])]:
        pipeline.wait_until_current().source.execute(change)
        assert pipeline.wait_until_current().select("person", "id, secret, age") == rows
    assert pipeline.alter_table("person", row_filter="").assert_equal_to_source() == 2


@pytest.mark.parametrize("settings", [
    {"exclude_columns": ["id"]}, {"exclude_columns": ["nothing"]},
    {"column_types": '{"age": "uuid"}'}, {"column_types": "[1]"}, {"target_schema": "pg_catalog"},
    {"row_filter": "true; DROP TABLE dbo.other"}, {"row_filter": "random() < 0.5"},
    {"row_filter": "id IN (SELECT 1)"}, {"on_bad_text": "drop"}], ids=str)
def test_a_bad_setting_is_refused_and_changes_nothing(follow, settings):
    pipeline = follow(PEOPLE)
    with pytest.raises(psycopg2.Error) as raised:
        pipeline.alter_table("person", **settings)
    assert raised.value.pgcode[:2] in ("22", "42", "0A")
    pipeline.lookups_for("UPDATE person SET age = 1")
    assert [table.generation for table in pipeline.tables()] == [1, 1]


def test_local_writes_are_refused_unless_allowed(database, follow):
    pipeline = follow(PEOPLE)
    for statement in ("INSERT INTO dbo.other VALUES (1)", "UPDATE dbo.person SET age = 1",
                      "TRUNCATE dbo.person", "WITH d AS (DELETE FROM dbo.person) SELECT 1"):
        assert "local_writes" in database.fails("55000", statement).message_hint
    database.execute("SELECT FROM dbo.person FOR UPDATE")

    pipeline.alter(local_writes="allow").database.execute("UPDATE dbo.person SET age = 999")
    assert pipeline.lookups_for("UPDATE person SET age = age + 1") == 2
    pipeline.alter(local_writes="refuse").drop().database.execute("TRUNCATE dbo.person")


def test_a_lock_that_holds_up_apply_is_shown_with_its_holder(database, follow):
    pipeline = follow(PEOPLE)
    with database.session() as holder:
        pid = holder.one("BEGIN; LOCK dbo.person; SELECT pg_backend_pid()")
        pipeline.source.execute("UPDATE person SET age = 1")
        problem, = pipeline.wait_for(pipeline.problems)
        assert problem.source_table == "person" and str(pid) in problem.fix
        assert pipeline.status().blocked_by == pid
    pipeline.assert_equal_to_source()


def test_events_are_bounded(database, follow):
    follow(PEOPLE).pause()
    database.execute("INSERT INTO sqlcapture.event (pipeline_id, role, kind, detail)"
                     " SELECT 1, '', 'ddl', '' FROM generate_series(1, 10300);"
                     " SELECT sqlcapture.alter_pipeline('erp') FROM generate_series(1, 100)")
    assert 10_000 <= database.one("SELECT count(*) FROM sqlcapture.events") <= 10_100
