"""Giving a table new storage: at its creation, on a rebuild, and on TRUNCATE."""
from dataclasses import replace
from typing import Optional

from ..engine.schema import Column, Index, Table
from ..engine.session import Session
from ..errors import SqlError
from ..storage.layout import Layout, Physical, uniquifier
from ..storage.rowsets import LARGEST_ROW, Partition, Rowset
from .writing import TableWriter


def physical(column: Column, key_ordinal: int = 0) -> Physical:
    return Physical(column.id, column.position, column.type, column.nullable, key_ordinal,
                    "SPARSE" in column.flags)


def _keys(table: Table, index: Index) -> list[Physical]:
    keys = [replace(physical(table.column_by_id(id), ordinal), sparse=False)
            for ordinal, id in enumerate(index.key_ids, 1)]
    return keys + [uniquifier(len(keys) + 1)] if index.id == 1 and not index.unique else keys


def check_width(table: Table, layout: Layout) -> Layout:
    if layout.fixed_end + 2 + (layout.count + 7) // 8 > LARGEST_ROW:
        raise SqlError(1701, f"Creating or altering table '{table.name}' failed because the "
                             "minimum row size would exceed the maximum of 8060 bytes.")
    return layout


def _new_index(table: Table, index: Index, same_ids: Optional[Partition]) -> Partition:
    included = [replace(physical(table.column_by_id(id)), sparse=False) for id in index.included]
    return table.data.new_index(index.id, _keys(table, index), included, same_ids)


def _empty_storage(table: Table, layout: Optional[Layout], kept: dict[int, Partition]) -> None:
    """The partitions in `kept` pass on their ids."""
    base = table.indexes[0]
    keys = _keys(table, base)
    layout = layout or Layout(keys + [physical(column) for column in table.columns
                                      if column.is_stored and column.id not in base.key_ids])
    table.data = Rowset(table.id, check_width(table, layout),
                        Partition(table.database.space, base.id, keys, (), kept.get(base.id)))
    table.data.indexes = {index.id: _new_index(table, index, kept.get(index.id))
                          for index in table.indexes[1:] if not index.disabled}


def create_storage(table: Table) -> None:
    _empty_storage(table, None, {})


def truncate(table: Table) -> None:
    _empty_storage(table, table.data.layout, {p.index_id: p for p in table.data.partitions})


def rebuild_table(session: Session, table: Table, indexes_too: bool) -> None:
    """Every row moves to a new partition, and no row is logged."""
    old = table.data
    _empty_storage(table, None, {} if indexes_too else old.indexes)
    writer = TableWriter(session, table, "ALTER TABLE")
    with writer.journal.silence():
        for old_row in old.rows():
            session.tick()
            row = writer.insert_base((0, *(old_row.values or ())[1:]))
            for index in writer.indexes:
                writer.add_entry(index, row)
    table.data.count = old.count


def build_index(session: Session, table: Table, index: Index) -> None:
    table.data.indexes = {**table.data.indexes, index.id: _new_index(table, index, None)}
    writer = TableWriter(session, table, "CREATE INDEX")
    entry = next(entry for entry in writer.indexes if entry[0].id == index.id)
    with writer.journal.silence():
        for row in table.data.rows():
            session.tick()
            writer.add_entry(entry, row)
