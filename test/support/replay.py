"""A real log that is written again under a running pipeline, and what its tables must hold."""

import threading

import psycopg2

from support import ldf, rows

# The checkpoint's own records may spill into the blocks after its first.
BLOCKS_AFTER_CHECKPOINT = 2
# A lost connection has no SQLSTATE.
SERVER_IS_DOWN = (None, "57P01", "57P02", "57P03")


def pattern_for(table):
    return ".".join("[" + table[part].replace("]", "]]") + "]" for part in ("schema", "name"))


def lived_unchanged_in_log(table):
    return table["whole_life_in_log"] and not table["layout_changes_at"]


def unchanged_since(table, lsn):
    return all(change <= lsn for change in table["layout_changes_at"])


class Replay:
    """Starts from the pair's earlier data file if it has one, else from the oldest log."""

    def __init__(self, pair, folder):
        self.pair = pair
        self.log = ldf.Log(pair.log_file)
        checkpoint = pair.expected["earlier_checkpoint_lsn"]
        self.writer = ldf.LogWriter(self.log, folder / "live.ldf", recycled=bool(checkpoint))
        if checkpoint:
            self.data_file, self.start_at = pair.earlier_file, "load"
            self.tables = [table for table in pair.tables if unchanged_since(table, checkpoint)]
            self.writer.write_through(checkpoint)
            for _ in range(BLOCKS_AFTER_CHECKPOINT):
                self.writer.write_block()
        else:
            self.data_file, self.start_at = pair.data_file, "oldest"
            self.tables = [table for table in pair.tables if lived_unchanged_in_log(table)]
            self.writer.write_block()
        self.start_lsn = checkpoint or ldf.format_lsn(0, 0, 0)
        self.changes = [change for table in self.tables for change in table["changes"]
                        if change[2] > self.start_lsn]
        self.commits = sorted({commit for _, _, commit, *_ in self.changes})
        # The corpus does not say which row an update replaced, so only a key can tell.
        self.keyed_tables = [table for table in self.tables if table["key"]]
        self.pipeline = None

    def create(self, file_pipeline, **arguments):
        self.pipeline = file_pipeline(self.data_file, self.writer.path, start_at=self.start_at,
                                      tables=[pattern_for(table) for table in self.tables],
                                      **arguments)
        return self.pipeline

    def assert_rows_at(self, lsn):
        for table in self.keyed_tables:
            rows.assert_same_rows(table, self.pipeline.rows(table), rows_at(table, lsn))

    def catch_up(self):
        """Waits for the pipeline, whose tables must then show all that was written, and no more."""
        self.pipeline.wait_until_current()
        self.assert_rows_at(self.writer.written_lsn)

    def advance_halfway(self):
        self.writer.write_through(self.commits[len(self.commits) // 2])
        self.catch_up()

    def finish(self):
        self.writer.write_rest()
        self.pipeline.wait_until_current().assert_current(*self.tables)
        assert self.pipeline.problems() == []


def rows_at(table, lsn):
    """The table once every transaction that committed up to this LSN is applied."""
    names = [column["name"] for column in table["columns"]]
    key_positions = [names.index(name) for name in table["key"]]

    def key_of(row):
        return tuple(row[position] for position in key_positions)

    start = table["rows_before_changes"] or [] if table["changes"] else table["rows"]
    state = {key_of(row): row for row in start}
    for kind, _, commit, _, row in table["changes"]:
        if commit > lsn:
            break
        if kind == "delete":
            del state[key_of(row)]
        else:
            state[key_of(row)] = row
    return rows.expected_rows(table, list(state.values()))


class Reader(threading.Thread):
    """Reads the tables over and over. Each snapshot must lie between two source transactions."""

    def __init__(self, replay):
        super().__init__()
        self._tables = replay.keyed_tables
        self._statements = [replay.pipeline.select_statement(table) for table in self._tables]
        self._session = replay.pipeline.database.session()
        self._whole_states = [[rows_at(table, lsn) for table in self._tables]
                              for lsn in [replay.start_lsn, *replay.commits]]
        self._done = threading.Event()
        self._seen = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        self._done.set()
        self.join()
        if not failure and self._tables:
            assert len(self._seen) > 1, "the reader saw no change"
            assert [state for state in self._seen if state not in self._whole_states] == []

    def run(self):
        with self._session:
            while not self._done.wait(0.002):
                try:
                    state = self._snapshot()
                except psycopg2.Error as error:
                    if error.pgcode not in SERVER_IS_DOWN:
                        raise
                    self._session.close()
                    continue
                if state not in self._seen[-1:]:
                    self._seen.append(state)

    def _snapshot(self):
        state = []
        with self._session.connection.cursor() as cursor:
            cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            for table, statement in zip(self._tables, self._statements):
                cursor.execute(statement)
                state.append(rows.actual_rows(table, cursor.fetchall()))
            cursor.execute("COMMIT")
        return state
