"""Pipelines of users who are not superusers, and whose rights the worker uses."""

import psycopg2.errors
import pytest

pytestmark = pytest.mark.corpus


@pytest.fixture
def dba(database):
    """The session of a role with no more than it takes to run a pipeline."""
    database.execute(f"""
        CREATE ROLE dba LOGIN;
        GRANT CREATE ON DATABASE {database.name} TO dba;
        GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA sqlcapture TO dba;
        GRANT USAGE ON FOREIGN DATA WRAPPER sqlcapture TO dba""")
    with database.session("dba") as session:
        yield session


def test_ordinary_role_runs_a_pipeline_through_the_broker(dba, replay_of):
    replay_of("v904-library-bookcards", database=dba).finish()
    assert dba.one("SELECT tableowner FROM pg_tables WHERE tablename = 'book_card'") == "dba"


def test_local_files_take_pg_read_server_files(database, dba, file_pipeline, movies):
    with pytest.raises(psycopg2.errors.InsufficientPrivilege, match="pg_read_server_files"):
        file_pipeline(movies.data_file, database=dba, local=True)
    listing = "SELECT count(*) FROM sqlcapture.log_records(%s)"
    dba.fails("42501", listing, str(movies.log_file))

    database.execute("GRANT pg_read_server_files TO dba; DROP SERVER IF EXISTS files CASCADE")
    assert dba.one(listing, str(movies.log_file)) == movies.expected["records"]
    pipeline = file_pipeline(movies.data_file, database=dba, local=True)
    pipeline.start().wait_until_current().assert_current(*movies.tables)


def test_worker_stops_reading_local_files_once_the_right_is_revoked(database, dba, replay_of):
    database.execute("GRANT pg_read_server_files TO dba")
    replay = replay_of("v904-library-bookcards", database=dba, local=True)
    database.execute("REVOKE pg_read_server_files FROM dba")
    database.execute("SELECT pg_terminate_backend(%s)", replay.pipeline.wait_for_worker())
    assert replay.pipeline.wait_for_halt().code == "path-not-allowed"
    assert "pg_read_server_files" in replay.pipeline.problems()[0].fix


def test_rows_are_written_as_the_owner_of_the_table(database, dba, replay_of):
    dba.execute("""
        CREATE SCHEMA dbo;
        CREATE TABLE dbo.book_card (id int PRIMARY KEY, place_number int, author text, title text,
                                    by_default name DEFAULT current_user, by_trigger name);
        CREATE FUNCTION dbo.sign() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN NEW.by_trigger = current_user; RETURN NEW; END $$;
        CREATE TRIGGER sign BEFORE INSERT ON dbo.book_card FOR EACH ROW EXECUTE FUNCTION dbo.sign();
        ALTER TABLE dbo.book_card ENABLE ALWAYS TRIGGER sign""")
    replay_of("v904-library-bookcards").finish()
    writers = database.query("SELECT DISTINCT by_default, by_trigger FROM dbo.book_card")
    assert writers == [("dba", "dba")]


def test_trigger_cannot_take_the_role_of_the_pipelines_owner(dba, replay_of):
    replay = replay_of("v904-library-bookcards")
    replay.pipeline.database.execute("ALTER SCHEMA dbo OWNER TO dba;"
                                     "ALTER TABLE dbo.book_card OWNER TO dba")
    dba.execute("""
        CREATE FUNCTION dbo.climb() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RESET ROLE; ALTER ROLE dba SUPERUSER; RETURN NEW; END $$;
        CREATE TRIGGER climb BEFORE INSERT ON dbo.book_card
            FOR EACH ROW EXECUTE FUNCTION dbo.climb();
        ALTER TABLE dbo.book_card ENABLE ALWAYS TRIGGER climb""")
    replay.writer.write_rest()
    assert replay.pipeline.wait_for_quarantine("BookCard").code == "target-rejected"
    assert not dba.one("SELECT rolsuper FROM pg_roles WHERE rolname = 'dba'")


def test_pipeline_cannot_write_a_table_of_another_role(database, dba, file_pipeline, movies):
    database.execute("""
        CREATE SCHEMA dbo;
        GRANT ALL ON SCHEMA dbo TO dba;
        CREATE TABLE dbo.genre (genre_id int PRIMARY KEY, genre text)""")
    with pytest.raises(psycopg2.Error, match="genre|Genre"):
        file_pipeline(movies.data_file, database=dba).start().wait_until_current()
    assert database.query("TABLE dbo.genre") == []


@pytest.mark.parametrize("function", ["start", "pause", "reload", "drop_pipeline"])
def test_only_its_owner_controls_a_pipeline(dba, replay, function):
    dba.fails("42501", f"SELECT sqlcapture.{function}('erp')")
    replay.finish()


def test_pipeline_is_seen_only_by_its_owner_and_by_monitors(database, dba, replay):
    for view in ("status", "tables", "columns", "load_progress"):
        assert dba.query(f"TABLE sqlcapture.{view}") == []
    database.execute("GRANT pg_monitor TO dba")
    assert dba.column("SELECT pipeline FROM sqlcapture.status") == ["erp"]
