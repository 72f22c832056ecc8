"""What no real backup shows: real pages and real log, in containers and places of our own."""

from dataclasses import replace

import pytest

from support import corpus, ldf, mdf, mtf
from support.backups import assert_imported, import_file
from support.pipeline import problem_raised_by
from support.servers import create_server

pytestmark = pytest.mark.corpus

# The last change to any table of the movies: an update of Movie, and its commit.
LAST_UPDATE, LAST_COMMIT = "00000025:000004d2:0003", "00000025:000004d2:0004"
OLDEST = "00000025:00000010:0001"


@pytest.fixture
def pages(movies):
    return mdf.Pages(movies.data_file)


@pytest.fixture
def full(movies, pages):
    """Makes a full backup of the pages as they are by then."""
    def make(checkpoint=movies.expected["checkpoint_lsn"], **fields):
        return mtf.data_backup(pages, ldf.Log(movies.log_file), checkpoint, **fields)

    return make


def page_of(movies, name):
    texts = [value for row in movies.table(name)["rows"] for value in row if isinstance(value, str)]
    number, = set.intersection(*(set(mdf.data_pages_holding(movies.data_file, text))
                                 for text in texts))
    return number


def all_but(movies, *names):
    return [table for table in movies.tables if table["name"] not in names]


@pytest.mark.parametrize("container", [{}, {"codec": "zstd"}, {"codec": "stored"},
                                       {"block_size": 65536}], ids=str)
def test_latest_of_several_sets(database, scratch, movies, full, container):
    stale = full(LAST_UPDATE, through=LAST_UPDATE, passes=[])
    path = mtf.write(scratch / "erp.bak", stale, full(checksum=True, copy_only=True), stale,
                     **container)
    assert import_file(database, path) == []
    assert_imported(database, movies.tables)


@pytest.mark.parametrize("codec, filled", [(None, range(1000, 70000)), ("zstd", range(1000, 1100))])
def test_large_file_with_further_allocation_pages(cluster, database, scratch, movies, pages, full,
                                                  codec, filled):
    places = {"Genre": 9001, "Person": 600_003, "PersonRole": 1_100_005}
    pages.grow(150_000, [*filled, *(place // 8 for place in places.values())])
    for name, place in places.items():
        pages.move(page_of(movies, name), place)
    # With this, the headers alone would not tell which extent is which.
    pages.copy(1, 8 * 1001 + 1, claiming=9001)
    path = mtf.write(scratch / "erp.bak", full(), codec=codec)
    assert codec or path.stat().st_size > 1 << 32

    assert import_file(database, path) == []
    assert_imported(database, movies.tables)
    assert not list(cluster.data_folder.glob("base/pgsql_tmp/*"))


def test_later_pass_wins(database, scratch, movies, pages, full):
    number = page_of(movies, "Genre")
    later = pages.extents([number // 8])
    pages.patch(number, 22, bytes(2))
    path = mtf.write(scratch / "erp.bak", full(passes=[pages.extents(), later]))
    assert import_file(database, path) == []
    assert_imported(database, movies.tables)


def test_gam_page_that_is_newer_than_the_choice_of_extents(database, scratch, movies, pages, full):
    chosen = set(pages.allocated)
    pages.grow(1000, [900])
    path = mtf.write(scratch / "erp.bak", full(passes=[pages.extents(chosen)]))
    assert import_file(database, path) == []
    assert_imported(database, movies.tables)


def test_stripes_whose_headers_collide_are_refused(database, scratch, movies, pages, full):
    number = page_of(movies, "Genre")
    pages.grow(1000, [900])
    pages.copy(number, 7200 + number % 8, claiming=number)
    backup = full(passes=[pages.extents(pages.allocated - {900})])
    first = mtf.write(scratch / "1.bak", backup, stripe=(1, 2))
    mtf.write(scratch / "2.bak", replace(backup, passes=[pages.extents([900])], log=[]),
              stripe=(2, 2))
    problem = problem_raised_by(lambda: import_file(database, first))
    assert problem.code == "backup-unsupported" and "2.bak" in problem.text


def test_differential_is_held_to_its_map(database, scratch, movies, pages, full):
    """It lacks Genre's changed extent, and has an old page that claims to be Person's."""
    lacking, stale = page_of(movies, "Genre"), page_of(movies, "Person")
    base = full(LAST_UPDATE, through=LAST_UPDATE)
    pages.set_map(mdf.DCM, [0, 1, lacking // 8])
    pages.patch(stale, 22, bytes(2))
    differential = full(type="I", base=base.id, passes=[pages.extents([0, 1, stale // 8])])
    path = mtf.write(scratch / "erp.bak", base, differential)
    assert import_file(database, path) == ["dbo.Genre"]
    assert_imported(database, all_but(movies, "Genre"))


def test_encrypted_pages_are_refused(database, scratch, pages, full):
    for number in range(1, 8 * pages.extent_count):
        if number != 9 and pages[number][0] == 1:
            pages.patch(number, 5, bytes([pages[number][5] | 0x08]))
    path = mtf.write(scratch / "erp.bak", full())
    problem = problem_raised_by(lambda: import_file(database, path))
    assert problem.code == "encryption-enabled" and str(path) in problem.text


@pytest.mark.parametrize("checkpoint, through, stopped", [
    pytest.param("00000025:000004d3:0001", "00000025:000004d3:0001", [], id="ended before"),
    pytest.param(LAST_COMMIT, LAST_COMMIT, ["Movie"], id="open at the checkpoint"),
    pytest.param("00000025:000004cf:0001", LAST_COMMIT, ["Movie", "MovieCast"], id="began after"),
    pytest.param("00000025:000004cf:0001", "00000025:000004cf:0001", ["Movie", "MovieCast"],
                 id="a page newer than the log"),
])
def test_write_load_stops_only_its_tables(database, scratch, movies, full, file_pipeline,
                                          checkpoint, through, stopped):
    path = mtf.write(scratch / "erp.bak", full(checkpoint, first_lsn=OLDEST, through=through))
    assert sorted(import_file(database, path)) == [f"dbo.{name}" for name in stopped]
    assert_imported(database, all_but(movies, *stopped))

    pipeline = file_pipeline(path, target_schema="piped").start()
    pipeline.wait_until_current(allow_stale=True).assert_current(*all_but(movies, *stopped))
    assert sorted((each.source_table, each.code) for each in pipeline.problems()) == [
        (name, "changed-during-backup") for name in stopped]


def test_pages_from_before_the_writes_are_not_trusted(database, scratch):
    pair = corpus.Pair("v852-clients-deletes")
    backup = mtf.data_backup(mdf.Pages(pair.earlier_file), ldf.Log(pair.log_file),
                             pair.expected["earlier_checkpoint_lsn"])
    assert import_file(database, mtf.write(scratch / "erp.bak", backup)) == ["dbo.Clients"]
    assert_imported(database, [pair.table("__MigrationHistory")])


def test_change_of_the_catalog_alone_stops_its_tables(database, scratch, full):
    """The log adds the foreign keys of Movie_Genre, and changes no table's rows."""
    block = "00000025:0000043e:0001"
    path = mtf.write(scratch / "erp.bak", full(block, through=block))
    create_server(database, "files", data_file=path)
    assert database.column(
        "SELECT source_table FROM sqlcapture.readiness('files')"
        " WHERE NOT ok AND requirement = 'data-file' ORDER BY 1") == [
            "Genre", "Movie", "Movie_Genre"]


def test_split_of_a_catalog_page_stops_every_table(database, scratch, full):
    block = "00000025:0000027e:0001"
    path = mtf.write(scratch / "erp.bak", full(block, through=block))
    problem = problem_raised_by(lambda: import_file(database, path))
    assert problem.code == "changed-during-backup" and "catalog" in problem.text


def test_table_that_only_the_log_has_is_named(database, scratch, movies):
    """The pages are another database's, so they lack the table that the log creates."""
    block = "00000025:000000e9:0001"
    pages = mdf.Pages(corpus.Pair("v904-library-bookcards").data_file)
    backup = mtf.data_backup(pages, ldf.Log(movies.log_file), block, through=block)
    create_server(database, "files", data_file=mtf.write(scratch / "erp.bak", backup))
    late, = database.column("SELECT source_table FROM sqlcapture.readiness('files')"
                            " WHERE NOT ok AND detail ~ 'was created while the backup'")
    assert movies.table(late)
