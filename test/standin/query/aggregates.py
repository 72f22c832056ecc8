"""GROUP BY, aggregates and window functions."""
import contextlib
import functools
import itertools
import operator
from typing import Any, Callable, Iterator, NamedTuple, Optional, Sequence

from ..errors import compile_error, unsupported
from ..sql import nodes as n
from ..values.convert import number_fitter
from ..values.types import BIGINT, FLOAT, INT, NUMBERS, NVARCHAR_MAX, SqlType, make_type, sort_key
from . import expressions, operators
from .scope import Expr, Scope, Source, constant

NAMES = ("COUNT", "COUNT_BIG", "SUM", "AVG", "MIN", "MAX", "CHECKSUM_AGG", "STRING_AGG")
Frame = list[tuple[Any, Any]]


def save(sources: Sequence[Source]) -> Frame:
    return [(source.row, source.handle) for source in sources]


def restore(sources: Sequence[Source], frame: Frame) -> None:
    for source, (row, handle) in zip(sources, frame):
        source.row, source.handle = row, handle


def key_reader(values: Sequence[Expr]) -> Callable[[], tuple[Any, ...]]:
    parts = [(value.run, sort_key(value.type)) for value in values]
    return lambda: tuple([key(run()) for run, key in parts])


def sort_by_keys(items: list[Any], order: Sequence[n.Ordering]) -> None:
    """Each item starts with its keys."""
    for i in reversed(range(len(order))):
        items.sort(key=lambda item: item[0][i], reverse=order[i].descending)


@contextlib.contextmanager
def _per_row(scope: Scope) -> Iterator[None]:
    saved = scope.grouping, scope.windows, scope.grouped_columns
    scope.grouping = scope.windows = scope.grouped_columns = None
    yield
    scope.grouping, scope.windows, scope.grouped_columns = saved


class Aggregate(NamedTuple):
    type: SqlType
    collect: Callable[[], Any]              # a row's contribution, or None
    finish: Callable[[list[Any]], Any]


def _total(name: str, argument: Expr) -> Aggregate:
    type = argument.type
    if type.family not in NUMBERS or type.name == "bit":
        raise compile_error(8117, f"Operand data type {type.name} is invalid for {name}.")
    if type.family == "decimal":
        type = make_type(type.name, [38, max(type.scale, 6 * (name == "AVG"))])
    elif type != BIGINT:
        type = {"integer": INT, "float": FLOAT, "money": make_type("money")}[type.family]
    fit = number_fitter(type)

    def finish(values: list[Any]) -> Any:
        if name == "CHECKSUM_AGG":
            return functools.reduce(operator.xor, values)
        total = fit(sum(values))
        if name == "SUM":
            return total
        return fit(total / len(values)) if type.family != "integer" else (
            abs(total) // len(values) * (-1 if total < 0 else 1))
    return Aggregate(type, argument.run, finish)


def _string_aggregate(scope: Scope, call: n.Call, arguments: list[Expr]) -> Aggregate:
    if len(arguments) != 2 or scope.session.settings.release.year < 2017:
        raise compile_error(195, "'STRING_AGG' is not a recognized built-in function name, or "
                                 "lacks an argument.")
    text, separator = (operators.coerce(scope.session, a, NVARCHAR_MAX).run for a in arguments)
    keys = key_reader([expressions.compile_scalar(scope, o.key) for o in call.within_group])

    def finish(items: list[Any]) -> str:
        sort_by_keys(items, call.within_group)
        return str(separator() or "").join(item[1] for item in items)
    return Aggregate(NVARCHAR_MAX, lambda: None if text() is None else (keys(), text()), finish)


def _aggregate(scope: Scope, call: n.Call) -> Aggregate:
    arguments = [expressions.compile_scalar(scope, argument) for argument in call.arguments]
    counts = call.name.startswith("COUNT")
    if call.name == "STRING_AGG":
        plain = _string_aggregate(scope, call, arguments)
    elif len(arguments) > 1 or not arguments and not counts:
        raise compile_error(174, f"The {call.name} function requires 1 argument(s).")
    elif counts:
        plain = Aggregate(INT if call.name == "COUNT" else BIGINT,
                          (arguments or [constant(INT, 1)])[0].run, len)
    elif call.name in ("MIN", "MAX") and arguments[0].type.name != "bit":
        plain = Aggregate(arguments[0].type, arguments[0].run, functools.partial(
            min if call.name == "MIN" else max, key=sort_key(arguments[0].type)))
    else:
        plain = _total(call.name, arguments[0])
    key = sort_key(arguments[0].type) if call.distinct else None

    def finish(values: list[Any]) -> Any:
        if key:
            values = list({key(value): value for value in values}.values())
        return plain.finish(values) if values or counts else None
    return plain._replace(finish=finish)


class Grouping:
    def __init__(self, scope: Scope, keys: Sequence[n.Node]) -> None:
        self._scope, self._keys = scope, keys
        values = [expressions.compile_scalar(scope, key) for key in keys]
        self.columns = {value.origin for value in values if value.origin}
        self._read_key = key_reader(values)
        self._aggregates: list[Aggregate] = []
        self.results = Source()

    def is_key(self, node: n.Node) -> bool:
        return node in self._keys

    def add(self, call: n.Call) -> Expr:
        with _per_row(self._scope):
            self._aggregates.append(_aggregate(self._scope, call))
        index, results = len(self._aggregates) - 1, self.results
        self._scope.reads.extend(self._scope.sources)
        return Expr(self._aggregates[-1].type, lambda: results.row[index])

    def run(self, rows: Iterator[None]) -> Iterator[None]:
        """Yields for each group, with the sources holding one of its rows."""
        sources = self._scope.sources
        groups: dict[Any, tuple[Frame, list[list[Any]]]] = {}
        if not self._keys:
            groups[()] = [], [[] for _ in self._aggregates]
        for _ in rows:
            key = self._read_key()
            if key not in groups:
                groups[key] = save(sources), [[] for _ in self._aggregates]
            for aggregate, values in zip(self._aggregates, groups[key][1]):
                value = aggregate.collect()
                if value is not None:
                    values.append(value)
        for frame, collected in groups.values():
            restore(sources, frame)
            self.results.row = [a.finish(values) for a, values in zip(self._aggregates, collected)]
            yield None


class _Window(NamedTuple):
    order: Sequence[n.Ordering]
    read_partition: Callable[[], Any]
    read_order: Callable[[], Any]
    aggregate: Optional[Aggregate]      # None for ROW_NUMBER
    counts_all: bool                    # it numbers the rows as they come


class Windows:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._windows: list[_Window] = []
        self._results = Source()

    def add(self, call: n.Call) -> Expr:
        scope, window = self._scope, call.window
        assert window
        if not (call.name == "ROW_NUMBER" and window.order or call.name in NAMES
                and not window.order):
            raise unsupported(f"this window of {call.name}")
        mark = scope.mark()
        partition, order = ([expressions.compile_scalar(scope, node) for node in part]
                            for part in (window.partition, [o.key for o in window.order]))
        aggregate = None if window.order else _aggregate(scope, call)
        self._windows.append(_Window(window.order, key_reader(partition), key_reader(order),
                                     aggregate, not aggregate and not scope.read_since(mark)))
        index, results = len(self._windows) - 1, self._results
        return Expr(aggregate.type if aggregate else BIGINT, lambda: results.row[index])

    @property
    def reorders(self) -> bool:
        return not all(window.counts_all for window in self._windows)

    def run(self, rows: Iterator[None], sources: Sequence[Source]) -> Iterator[None]:
        if not self._windows:
            return rows
        return self._materialized(rows, sources) if self.reorders else self._counted(rows)

    def _counted(self, rows: Iterator[None]) -> Iterator[None]:
        for number, _ in zip(itertools.count(1), rows):
            self._results.row = [number] * len(self._windows)
            yield None

    def _materialized(self, rows: Iterator[None], sources: Sequence[Source]) -> Iterator[None]:
        items: list[tuple[Frame, list[Any]]] = [(save(sources), []) for _ in rows]
        for window in self._windows:
            partitions: dict[Any, list[Any]] = {}
            for item in items:
                restore(sources, item[0])
                partitions.setdefault(window.read_partition(), []).append(
                    (window.read_order(), item, window.aggregate and window.aggregate.collect()))
            items = []
            for members in partitions.values():
                sort_by_keys(members, window.order)
                total = window.aggregate and window.aggregate.finish(
                    [value for _, _, value in members if value is not None])
                for number, (_, item, _) in enumerate(members, 1):
                    item[1].append(total if window.aggregate else number)
                    items.append(item)
        for frame, self._results.row in items:
            restore(sources, frame)
            yield None
