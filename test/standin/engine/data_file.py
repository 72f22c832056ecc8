"""Writes a database at rest as a primary data file, so that its log can serve a file source."""
import struct
from typing import Iterator, Optional, Sequence

from ..log.file import LSN, NO_LSN, PAGE, Lsn, checksum
from ..storage.layout import HAS_BITMAP, join_row
from ..storage.pages import PAGE_ROOM, PFS_INTERVAL, Page
from ..storage.rowsets import Rowset
from ..values.collation import to_utf16
from .database import Database
from .system_tables import ALLOCUNITS, ROWSETS, SHAPES, catalog_rows

DATA, LOB, IAM, PFS, BOOT, FILE_HEADER = 1, 3, 10, 11, 13, 15
FILES, CLSOBJS, SCHEMA_CLASS = 8, 64, 50
BOOT_PAGE, SINGLE_PAGES = 9, 8
FIRST_IAM = 39
Images = Sequence[Optional[bytes]]


def _page_id(number: int) -> bytes:
    return struct.pack("<IH", number, bool(number))


def _plain_row(fixed: bytes, *parts: bytes) -> bytes:
    return join_row(struct.pack("<HH", HAS_BITMAP, 4 + len(fixed)) + fixed + b"\x01\0\0", parts)


def _bare_row(fixed: bytes) -> bytes:
    return struct.pack("<HH", 0, 4 + len(fixed)) + fixed


def _in_pages(rows: list[bytes]) -> Iterator[list[bytes]]:
    page: list[bytes] = []
    for row in rows:
        if sum(len(each) + 2 for each in page) + len(row) + 2 > PAGE_ROOM:
            yield page
            page = []
        page.append(row)
    yield page


class DataFile:
    """Every page counts as allocated, and a unit's maps name its pages one by one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pages: dict[int, bytearray] = {}
        self._first_iams: dict[int, int] = {}

    def write(self, path: str) -> None:
        rows: dict[int, list[bytes]] = {table: [] for table in [*SHAPES, FILES, CLSOBJS]}
        for table in self._database.tables():
            for rowset in table.data.rowsets:
                self._add_rowset(rowset)
            for (system_table, _), image in catalog_rows(table):
                rows[system_table].append(image)
        self._add_boot_page(self._add_catalog(rows))

        size = max(self._pages) + 1
        for number in [1, *range(PFS_INTERVAL, size, PFS_INTERVAL)]:
            self._add(number, PFS, 0, [_bare_row(b"\x40" * PFS_INTERVAL)])
        self._pages[0] = self._database.log.header_page(1, size)
        with open(path, "wb") as file:
            for number, page in sorted(self._pages.items()):
                struct.pack_into("<I", page, 60, 0)
                struct.pack_into("<I", page, 60, checksum(page))
                file.seek(number * PAGE)
                file.write(page)

    def _new_number(self) -> int:
        return next(self._database.space.page_numbers)

    def _add(self, number: int, type: int, unit: int, images: Images, lsn: Lsn = NO_LSN,
             following: int = 0) -> int:
        page, at = bytearray(PAGE), 96
        struct.pack_into("<BBxxHH8x6sHI4x6s2x10s", page, 0, 1, type, 0x200, unit >> 48,
                         _page_id(following), len(images), unit >> 16 & 0xFFFFFFFF,
                         struct.pack("<IH", number, 1), LSN.pack(*lsn))
        for slot, image in enumerate(images):
            if image:
                page[at:at + len(image)] = image
                struct.pack_into("<H", page, PAGE - 2 - 2 * slot, at)
                at += len(image)
        self._pages[number] = page
        return number

    def _add_maps(self, unit: int, numbers: list[int]) -> None:
        following = 0
        for first in reversed(range(0, len(numbers), SINGLE_PAGES)):
            singles = b"".join(map(_page_id, numbers[first:first + SINGLE_PAGES]))
            head = (bytes(36) + struct.pack("<IH", 0, 1) + singles).ljust(90, b"\0")
            following = self._add(self._new_number(), IAM, unit,
                                  [_bare_row(head), _bare_row(bytes(1))], following=following)
        self._first_iams[unit] = following

    def _add_pages(self, unit: int, type: int, pages: Sequence[Page]) -> list[int]:
        return [self._add(page.number, type, unit, page.images(), page.lsn)
                for page in pages if page.number]

    def _add_rowset(self, rowset: Rowset) -> None:
        unit = rowset.base.units[1].id
        pages = rowset.heap.pages if rowset.heap else rowset.base.tree.leaves
        self._add_maps(unit, self._add_pages(unit, DATA, pages))
        for store in rowset.lob_stores.values():
            self._add_pages(store.pages.unit.id, LOB, store.pages.pages)

    def _add_catalog(self, rows: dict[int, list[bytes]]) -> int:
        """Returns the first page of sysallocunits, which locates all the rest."""
        rows[FILES] = [_plain_row(struct.pack("<IH", *file)) for file in ((2, 1), (0x42, 2))]
        rows[CLSOBJS] = [_plain_row(struct.pack("<Bi", SCHEMA_CLASS, each.id), to_utf16(each.name))
                         for each in self._database.schemas.values()]
        ids = {table: table << 16 | (table > ALLOCUNITS) << 48 for table in rows}
        for table, id in ids.items():
            rows[ROWSETS].append(_plain_row(struct.pack("<QBiii18x", id, 1, table, 1, 1)))
            rows[ALLOCUNITS].append(_plain_row(struct.pack("<QBQ48x", id, 1, id)))
        for table in rows.keys() - {ALLOCUNITS}:
            self._add_maps(ids[table], [self._add(self._new_number(), DATA, ids[table], images)
                                        for images in _in_pages(rows[table])])

        first = 0
        for images in _in_pages([self._with_first_iam(row) for row in rows[ALLOCUNITS]]):
            first = self._add(self._new_number(), DATA, ids[ALLOCUNITS], images, following=first)
        return first

    def _with_first_iam(self, row: bytes) -> bytes:
        first = self._first_iams.get(struct.unpack_from("<Q", row, 4)[0], 0)
        return row[:FIRST_IAM] + _page_id(first) + row[FIRST_IAM + 6:]

    def _add_boot_page(self, first_units_page: int) -> None:
        page = self._pages[self._add(BOOT_PAGE, BOOT, 0, [])]
        struct.pack_into("<H", page, 100, self._database.log.settings.release.database_version)
        page[444:454] = LSN.pack(*self._database.checkpoint_lsn)
        page[612:618] = _page_id(first_units_page)
