"""The corpus's committed updates, with their true row images and the layout of their time.

The images come from the reference reader, which lies beside the corpus and shares no code with
the product.
"""

import importlib
import struct
import sys
from collections import defaultdict, namedtuple

from support import corpus

REFERENCE = corpus.ROOT.parent / "reference"
ABSENT = f"NO REFERENCE READER at {REFERENCE}: rebuilt rows were not checked against real updates."

LOB_UNIT, OVERFLOW_UNIT = 2, 3
DROPPED, UNIQUIFIER = 0x02, 0x10

# Before and after hold a Cell for each column of the layout, or are None if no file shows the row.
Update = namedtuple("Update", "name record is_user_table clustered layout unit_kinds before after")
Cell = namedtuple("Cell", "data is_pointer")


def is_present():
    return (REFERENCE / "oracle.py").is_file()


def reference(module):
    """Its modules import one another by bare names, and are not ours to leave caches among."""
    sys.path.insert(0, str(REFERENCE))
    caches_were_off, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(module)
    finally:
        sys.dont_write_bytecode = caches_were_off
        sys.path.remove(str(REFERENCE))


class Reader:
    def __init__(self, pair):
        self.catalog, self.mdf, self.pages, self.records, self.values = map(
            reference, ("catalog", "mdf", "pages", "records", "values"))
        self.name = pair.name
        self.pair = reference("oracle").Pair(pair.folder)
        self.user_objects = ({table.id for table in self.pair.catalog.user_tables()}
                             | set(self.pair.history.dropped))
        self.layout_rows = defaultdict(dict)
        for row in self.pair.catalog.base_rows(self.catalog.RSCOLS):
            partition, physical_id = struct.unpack_from("<Q4xi", row, 4)
            self.layout_rows[partition][physical_id] = row

    def updates(self):
        """Newest first, taking back the changes to the layouts on the way."""
        events = [(record, kind) for events in self.pair.history.events.values()
                  for _, record, kind in events if kind != "lob"]
        for record, _ in sorted(events, key=lambda event: event[0].lsn, reverse=True):
            rowset = self.pair.history.rowsets.get(record.partition)
            if rowset is None or rowset.index > 1:
                continue
            if record.op in (self.records.MODIFY_ROW, self.records.MODIFY_COLUMNS):
                yield self._describe(record, rowset)
            if record.partition == self.catalog.RSCOLS << 16:
                self._undo_layout_change(record)

    def _undo_layout_change(self, record):
        if record.op in (self.records.INSERT, self.records.DELETE):
            partition, physical_id = struct.unpack_from("<Q4xi", record.elements[0], 4)
            self.layout_rows[partition].pop(physical_id, None)
            if record.op == self.records.DELETE:
                self.layout_rows[partition][physical_id] = record.elements[0]
            return
        partition, physical_id = struct.unpack_from("<Qi", record.elements[2], 1)
        if row := self.layout_rows[partition].get(physical_id):
            for _, at, _, old, new in reversed(self.pages.fragments(record)):
                row = row[:at] + old + row[at + len(new):]
            self.layout_rows[partition][physical_id] = row

    def _describe(self, record, rowset):
        defaults = {column.hobt_id: column.default
                    for column in self.pair.catalog.stored.get(rowset.id, []) if column.default}
        layout = [self.catalog.parse_stored(row)[1]._replace(default=self._unpack(defaults, each))
                  for each, row in sorted(self.layout_rows[rowset.id].items())]
        images = self.pair.page_check.images.get(record.lsn, (None, None))
        return Update("%s %x:%x:%x" % (self.name, *record.lsn), record.data,
                      rowset.object in self.user_objects, rowset.index == 1, layout,
                      self._unit_kinds(rowset), *(self._cells(image, layout) for image in images))

    def _unpack(self, defaults, physical_id):
        variant = defaults.get(physical_id)
        return variant and variant[self.values.VARIANT_HEADS.get(variant[0], 2):]

    def _unit_kinds(self, rowset):
        """The kinds of pages that the partition has, or is seen to have had."""
        kinds = {unit.type for unit in self.pair.catalog.units.values()
                 if unit.owner == rowset.id and unit.first_iam[1]}
        if rowset.id not in self.pair.catalog.rowsets or not kinds & {LOB_UNIT, OVERFLOW_UNIT}:
            if any(kind == "lob" for _, _, kind in self.pair.history.events[rowset.id]):
                kinds |= {LOB_UNIT, OVERFLOW_UNIT}
        return kinds

    def _cells(self, image, layout):
        """Empty for a stub or a ghost."""
        if image in (None, self.pages.UNKNOWN) or not layout:
            return None
        if self.mdf.row_kind(image) > self.mdf.FORWARDED:
            return []
        row = self.mdf.Row(image)
        if self.mdf.row_kind(image) == self.mdf.FORWARDED:
            row.var.pop()
        return [Cell(column.default, False) if column.null_bit > row.count else
                Cell(*self.values.stored_bytes(row, column.offset, column.null_bit, column.bit,
                                               column))
                for column in layout]


def all_updates():
    return [update for pair in corpus.pairs() for update in Reader(pair).updates()]
