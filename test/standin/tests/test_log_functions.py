"""sys.fn_dblog, against the file that the stand-in writes and against real records."""
import base64
import json
import lzma

import pytest

from standin.capture.log_rows import COLUMNS, LogRow

from . import reference
from .helpers import error_of

RECORDED = {"Lsn": "Current LSN", "Operation": "Operation", "Context": "Context",
            "TransactionId": "Transaction ID", "AllocUnitId": "AllocUnitId",
            "PartitionId": "PartitionId", "PageId": "Page ID", "SlotId": "Slot ID",
            "OffsetInRow": "Offset in Row", "ModifySize": "Modify Size",
            "NumElements": "Num Elements", "TransactionName": "Transaction Name",
            "LogRecord": "Log Record", **{f"Rlc{i}": f"RowLog Contents {i}" for i in range(6)}}
needs_corpus = pytest.mark.skipif(not reference.FOLDER.is_dir(), reason=reference.ABSENT)


def lsns(sa, start=None, end=None):
    rows = sa.query("SELECT [Current LSN] FROM sys.fn_dblog(@p1, @p2)", start, end)
    return [lsn for lsn, in rows]


@needs_corpus
def test_columns_are_those_that_real_servers_gave():
    rows = [row for path in (reference.CORPUS / "fn_dblog").rglob("*.json")
            for row in json.loads(path.read_text())["Log"]]
    assert rows
    for row in rows:
        record = base64.b64decode(row["LogRecord"])
        sequence, block, slot = (int(part, 16) for part in row["Lsn"].split(":"))
        made = LogRow((sequence, block, slot), record + bytes(-len(record) % 8), True, str)
        for key, column in RECORDED.items():
            is_binary = row[key] is not None and key.startswith(("Rlc", "LogRecord"))
            assert COLUMNS[column][1](made) == (
                base64.b64decode(row[key]) if is_binary else row[key]), (row["Lsn"], column)


@needs_corpus
@pytest.mark.parametrize("pair", [None, "v852-population-wrapped", "v957-lab8-heap"])
def test_the_records_are_those_that_the_reference_reader_finds(server, sa, pair):
    sa.execute("CREATE TABLE t (id int PRIMARY KEY) INSERT t VALUES (1) CHECKPOINT")
    path = server.log_path
    if pair:
        path = server.directory / "real.ldf"
        packed = reference.CORPUS / "pairs" / pair / "log.ldf.xz"
        path.write_bytes(lzma.decompress(packed.read_bytes()))
        server.serve_log(path)
    reader = reference.load()
    with open(path, "rb") as file:
        records = reader.records.read_records(reader.ldf.Log(file.read()).chain())
    assert lsns(sa) == ["%08X:%08X:%04X" % tuple(record.lsn) for record in records]


def test_bounds_are_inclusive_and_decimal_unless_marked(server, sa):
    sa.execute("CREATE TABLE t (id int) INSERT t SELECT value FROM GENERATE_SERIES(1, 50)")
    everything = lsns(sa)
    first = next(i for i, lsn in enumerate(everything) if lsn.endswith("A"))
    start, end = everything[first], everything[first + 2]
    server.reset_counters()
    assert lsns(sa, "0x" + start, "0x" + end) == everything[first:first + 3]
    assert server.counters("sys.fn_dblog")["rows_read"] == 3
    assert lsns(sa, ":".join(str(int(part, 16)) for part in start.split(":")))[0] == start
    assert error_of(sa, f"SELECT * FROM sys.fn_dblog('{start}', NULL)") == 9005
    server.configure(version="2017")
    assert lsns(sa, start) == [lsn.lower() for lsn in everything]
    server.truncate_log(overwrite=True)
    assert lsns(sa, "0x" + start)[0] > everything[-1].lower()


def test_long_records_are_cut_and_encryption_does_not_show(sa):
    sa.execute("""USE master CREATE CERTIFICATE c WITH SUBJECT = 'c' USE demo
        CREATE DATABASE ENCRYPTION KEY WITH ALGORITHM = AES_256 ENCRYPTION BY SERVER CERTIFICATE c
        ALTER DATABASE demo SET ENCRYPTION ON
        CREATE TABLE t (id int PRIMARY KEY, c char(8000)) INSERT t VALUES (1, 'x')""")
    (length, record, row), = sa.query(
        "SELECT [Log Record Length], [Log Record], [RowLog Contents 0] FROM sys.fn_dblog(NULL, "
        "NULL) WHERE Operation = 'LOP_INSERT_ROWS' AND AllocUnitName LIKE 'dbo.t.%'")
    assert (length > 8080, len(record), len(row), row[8:10]) == (True, 8000, 8000, b"x ")


def test_an_open_truncate_blocks_a_reader(server, sa):
    sa.execute("CREATE TABLE t (id int) BEGIN TRAN TRUNCATE TABLE t")
    with server.connect() as reader:
        assert error_of(reader, "SET LOCK_TIMEOUT 0 SELECT * FROM sys.fn_dblog(NULL, NULL)") == 1222
        sa.execute("COMMIT")
        assert lsns(reader)


def test_a_reader_is_an_owner_and_on_2025_has_a_grant_too(server, sa):
    sa.execute("CREATE LOGIN r WITH PASSWORD = 'p' CREATE USER r GRANT SELECT TO r")
    with server.connect(user="r", password="p") as reader:
        assert error_of(reader, "SELECT * FROM sys.fn_dblog(NULL, NULL)") == 229
        sa.execute("ALTER ROLE db_owner ADD MEMBER r")
        assert lsns(reader)
        server.configure(version="2025")
        assert error_of(reader, "SELECT * FROM sys.fn_dblog(NULL, NULL)") == 229
        sa.execute("USE master CREATE USER r GRANT SELECT ON OBJECT::sys.fn_dblog TO r")
        assert lsns(reader)
