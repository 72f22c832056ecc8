"""Nonsense under a good checksum reaches the decoders. It may be refused, but must crash nothing.

The cluster fixture fails a test after which the server's log shows a crash.
"""

import random

import psycopg2
import pytest

from support import corpus, ldf, mdf
from support.pipeline import SQLSTATES, Pipeline
from support.servers import create_server

pytestmark = pytest.mark.corpus

ROUNDS = 15
EDGE_BYTES = [0x00, 0x01, 0x7F, 0x80, 0xFF]


def scramble(data, positions, chance):
    changed = bytearray(data)
    for position in chance.sample(positions, 6):
        changed[position] = chance.choice([*EDGE_BYTES, chance.randrange(256)])
    return bytes(changed)


def run_to_an_outcome(database, **arguments):
    """Runs a pipeline until it is current or names its problem, then removes it."""
    try:
        pipeline = Pipeline.create(database, "erp", "files", target_schema="target", **arguments)
        pipeline.start().wait_until_current(allow_stale=True)
    except psycopg2.Error as error:
        assert error.pgcode in set(SQLSTATES.values()) - {"XX000", "57014"}, error
    database.execute("SELECT sqlcapture.drop_pipeline(pipeline) FROM sqlcapture.status")
    database.execute("DROP SCHEMA IF EXISTS target CASCADE")


@pytest.mark.parametrize("name", ["v655-pictures-empty-values", "v706-qlsach", "v904-books-heap"])
def test_scrambled_log_records(database, scratch, name):
    pair, chance = corpus.Pair(name), random.Random(name)
    log_file = corpus.unpack(pair.log_file, scratch / "log.ldf")
    log = ldf.Log(log_file)
    blocks = [log.block_of(lsn) for table in pair.tables for _, lsn, *_ in table["changes"]]
    create_server(database, "files", data_file=pair.data_file, log_file=log_file)
    for block in chance.sample(blocks, ROUNDS):
        used = int.from_bytes(block.data[4:6], "little")
        positions = [position for position in range(48, used) if position % ldf.SECTOR]
        ldf.overwrite(log_file, block.offset, ldf.seal(scramble(block.data, positions, chance)))
        run_to_an_outcome(database, start_at="oldest")
        ldf.overwrite(log_file, block.offset, block.data)


@pytest.mark.parametrize("text", ["Adventure", "PersonRole", "GenreID"],
                         ids=["rows", "table catalog", "column catalog"])
def test_scrambled_pages(database, movies, scratch, text):
    chance = random.Random(text)
    data_file = corpus.unpack(movies.data_file, scratch / "data.mdf")
    intact = data_file.read_bytes()
    create_server(database, "files", data_file=data_file)
    for number in chance.choices(mdf.data_pages_holding(data_file, text), k=ROUNDS):
        offset = number * mdf.PAGE_SIZE
        page = intact[offset:offset + mdf.PAGE_SIZE]
        found = page.index(text.encode("utf-16le"))
        slot_count, slot_array = [22, 23], range(mdf.PAGE_SIZE - 12, mdf.PAGE_SIZE)
        positions = [*range(max(found - 80, 96), found), *slot_count, *slot_array]
        ldf.overwrite(data_file, offset, mdf.seal(scramble(page, positions, chance)))
        run_to_an_outcome(database)
        ldf.overwrite(data_file, offset, page)
