"""How a query's names for rows and text values relate to the log's. Mode log relies on these."""

import struct

import pytest

from support.tsql import log_end, numbers, partition_id


def row_id(packed):
    page, file, slot = struct.unpack("<IHH", packed)
    return f"{file}:{page}:{slot}"


class Heap:
    """Ten rows that nearly fill a page, of which the second is changed."""

    def __init__(self, source, log_records):
        source.execute("CREATE TABLE t (id int, n int, s varchar(8000))"
                       f" INSERT t SELECT n, 0, REPLICATE('a', 700) FROM {numbers(10)}")
        self._source, self._log_records = source, log_records
        self.home = self.physloc()
        self.place, = {record.row_id for record in self.change("s = REPLICATE('b', 3000)")
                       if record.operation == "LOP_INSERT_ROWS"}

    def physloc(self):
        return row_id(self._source.scalar("SELECT %%physloc%% FROM t WHERE id = 2"))

    def change(self, assignment):
        return self.logged_by(f"UPDATE t SET {assignment} WHERE id = 2")

    def logged_by(self, statement):
        before, partition = log_end(self._source), partition_id(self._source, "t")
        self._source.execute(statement)
        return [record for record in self._log_records(before) if record.partition_id == partition]


@pytest.fixture
def heap(sqlserver, log_records):
    return Heap(sqlserver, log_records)


def test_physloc_of_a_forwarded_row(sqlserver, heap, finding):
    assert heap.physloc() in (heap.home, heap.place)
    finding("it gives the row's " + ("home" if heap.physloc() == heap.home else "new place"))
    shown = sqlserver.scalar("SELECT %%physloc%% FROM t WHERE id = 2")
    assert sqlserver.query(f"SELECT id FROM t WHERE %%physloc%% = 0x{shown.hex()}") == [(2,)]


def test_later_changes_of_a_forwarded_row(sqlserver, heap, finding):
    """Each must name the row's home, or a place to which the log has moved it."""
    names = {heap.home: "home", heap.place: "place 1"}

    def note(step, records):
        assert any(record.row_id in names for record in records)
        for record in records:
            if record.operation == "LOP_INSERT_ROWS":
                names.setdefault(record.row_id, f"place {len(names)}")
        finding(f"{step}: " + ", ".join(f"{record.operation} at {names[record.row_id]}"
                                        for record in records))

    note("1. update in place", heap.change("n = 1"))
    sqlserver.execute(f"INSERT t SELECT 10 + n, 0, REPLICATE('c', 1500) FROM {numbers(6)}")
    note("2. outgrowing the new page", heap.change("s = REPLICATE('d', 7900)"))
    note("3. shrinking", heap.change("s = 'e'"))
    note("4. growing again", heap.change("s = REPLICATE('f', 7900)"))
    note("5. delete", heap.logged_by("DELETE t WHERE id = 2"))


def test_textptr_ends_in_the_row_id_of_the_root(sqlserver, log_records, finding):
    sqlserver.execute("CREATE TABLE t (id int PRIMARY KEY, v text)")
    before = log_end(sqlserver)
    sqlserver.execute("INSERT t VALUES (1, 'short')")
    pointer = sqlserver.scalar("SELECT TEXTPTR(v) FROM t")
    fragments = {record.row_id for record in log_records(before)
                 if record.operation == "LOP_INSERT_ROWS" and "TEXT" in record.context}
    finding(f"the pointer is {pointer.hex()}, and the log inserted {sorted(fragments)}")
    assert len(pointer) == 16 and row_id(pointer[8:]) in fragments

    sqlserver.execute("UPDATE t SET v = REPLICATE('long', 1000)")
    assert sqlserver.scalar("SELECT TEXTPTR(v) FROM t")[8:] == pointer[8:]
