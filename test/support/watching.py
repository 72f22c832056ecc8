"""Catching a pipeline in the middle of its work, and seeing what other sessions see meanwhile."""

import threading

import psycopg2

from support.replay import SERVER_IS_DOWN
from support.waiting import wait_for


class Gate:
    """Holds up whichever process inserts a target row that meets a condition on NEW.

    It opens by itself when the cluster crashes.
    """

    def __init__(self, pipeline, table, condition):
        self._pipeline = pipeline
        self._keeper = pipeline.database.session()
        target = pipeline.target_of(table)
        self._key = pipeline.database.one("SELECT %s::regclass::oid", target)
        self._keeper.execute("SELECT pg_advisory_lock(%s)", self._key)
        pipeline.database.execute(f"""
            CREATE FUNCTION public.gate_{self._key}() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock_shared({self._key}); RETURN NEW; END';
            CREATE TRIGGER gate BEFORE INSERT ON {target} FOR EACH ROW WHEN ({condition})
                EXECUTE FUNCTION public.gate_{self._key}();
            ALTER TABLE {target} ENABLE ALWAYS TRIGGER gate""")

    def held(self):
        """The ids of the processes that wait here."""
        return self._pipeline.database.column(
            "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND NOT granted",
            self._key)

    def wait_until_holding(self, processes=1):
        self._pipeline.wait_for(lambda: len(self.held()) >= processes)
        return self

    def open(self):
        self._keeper.close()


class Observer(threading.Thread):
    """Runs a query over and over. `seen` has each answer given while the copy claimed to be whole.

    That is while every table is current and no row is ahead of the log. One statement has one
    snapshot, so the claim and the rows belong together.
    """

    def __init__(self, pipeline, query):
        super().__init__()
        self.seen = set()
        self._session = pipeline.database.session()
        self._statement = (
            f"SELECT answer.* FROM ({query}) AS answer, sqlcapture.status WHERE rows_ahead = 0"
            " AND NOT EXISTS (SELECT FROM sqlcapture.tables WHERE state <> 'current')")
        self._done = threading.Event()
        self._looks = 0

    def __enter__(self):
        self.start()
        return self.look()

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.look()
        finally:
            self._done.set()
            self.join()

    def look(self):
        """Returns once a query has both begun and ended."""
        wanted = self._looks + 2
        wait_for(lambda: self._looks >= wanted or not self.is_alive())
        return self

    def run(self):
        with self._session:
            while not self._done.wait(0.005):
                try:
                    self.seen.update(self._session.query(self._statement))
                    self._looks += 1
                except psycopg2.Error as error:
                    if error.pgcode not in SERVER_IS_DOWN:
                        raise
                    self._session.close()
