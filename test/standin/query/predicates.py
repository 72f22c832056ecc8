"""Conditions, in three-valued logic, and what each one tells a seek."""
import functools
import operator
import re
from typing import Any, Callable, Collection, NamedTuple, Optional

from ..sql import nodes as n
from ..values.convert import unchanged
from ..values.types import MAX, NVARCHAR_MAX, SqlType, comparison_key, sized
from . import expressions, operators, select
from .scope import Expr, Scope, Source

OPERATORS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le,
             ">": operator.gt, ">=": operator.ge}
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
MOST_ALTERNATIVES = 20000
EXACT_NUMBERS = ("integer", "decimal", "money")


class Bound(NamedTuple):
    """A column compared with values that do not depend on it."""
    source: Source
    position: int
    operator: str
    keys: Callable[[], Collection[Any]]     # sort keys: any number for =, else at most one
    needs: frozenset[Source]


Alternatives = list[list[Bound]]


class Test(NamedTuple):
    run: Callable[[], Optional[bool]]
    alternatives: Alternatives = [[]]       # a row that passes meets all the bounds of one
    exact: bool = False                     # and a row that meets them passes
    needs: frozenset[Source] = frozenset()


def compile_test(scope: Scope, node: n.Node) -> Test:
    mark = scope.mark()
    return COMPILERS[type(node)](scope, node)._replace(needs=scope.read_since(mark))


def combine(left: Alternatives, right: Alternatives) -> Optional[Alternatives]:
    """The alternatives of an AND, unless there would be too many."""
    if min(len(left), len(right)) > 1 and len(left) * len(right) > MOST_ALTERNATIVES:
        return None
    return [a + b for a in left for b in right]


def _compares_as(type: SqlType, common: SqlType) -> bool:
    """Whether values of the type need no conversion to be compared with the common type's."""
    if type.family == common.family == "string":
        return type.collation is common.collation and (
            type.is_unicode == common.is_unicode or not type.collation.binary)
    if type.family == common.family == "temporal":
        return type.name == common.name or (
            type.name in ("date", "smalldatetime") and common.name in ("datetime", "datetime2"))
    if type.family in EXACT_NUMBERS:
        return common.family in EXACT_NUMBERS
    return type.family == common.family


def key_of(scope: Scope, value: Expr, common: SqlType) -> Callable[[], Any]:
    """The value as it is compared, or None."""
    key = comparison_key(common)
    if not _compares_as(value.type, common):
        if common.family in ("string", "binary"):
            common = sized("varbinary" if common.family == "binary" else
                           "nvarchar" if common.is_unicode else "varchar", MAX, common.collation)
        value = operators.coerce(scope.session, value, common)
    return operators.apply(common, key, value).run if key else value.run


def _operand(scope: Scope, node: n.Node) -> tuple[Expr, frozenset[Source]]:
    mark = scope.mark()
    return expressions.compile_scalar(scope, node), scope.read_since(mark)


def _bounds(column: Expr, common: SqlType, symbol: str, keys: Callable[[], Collection[Any]],
            needs: frozenset[Source]) -> list[Bound]:
    if not column.origin or symbol == "<>" or not _compares_as(column.type, common):
        return []
    source, position = column.origin
    declared = next(field.type for field in source.fields if field.position == position)
    return [Bound(source, position, symbol, keys, needs)] if declared == column.type else []


def _as_keys(key: Callable[[], Any]) -> Callable[[], Collection[Any]]:
    return lambda: () if (value := key()) is None else (value,)


def _comparison(scope: Scope, node: n.Comparison) -> Test:
    if node.right == n.NULL and node.operator in ("=", "<>") and (
            not scope.session.is_on("ANSI_NULLS")):
        is_null = n.IsNull(node.left)
        return compile_test(scope, is_null if node.operator == "=" else n.Not(is_null))
    (left, left_needs), (right, right_needs) = (_operand(scope, node.left),
                                                _operand(scope, node.right))
    common = operators.common_type([left, right])
    left_key, right_key = key_of(scope, left, common), key_of(scope, right, common)
    if isinstance(node.right, n.Literal):
        right_key = expressions.once(right_key)
    compare = OPERATORS[node.operator]

    def run() -> Optional[bool]:
        a, b = left_key(), right_key()
        return None if a is None or b is None else compare(a, b)

    bounds = (_bounds(left, common, node.operator, _as_keys(right_key), right_needs)
              + _bounds(right, common, MIRRORED[node.operator], _as_keys(left_key), left_needs))
    return Test(run, [bounds], bool(bounds))


def _membership(scope: Scope, left: Expr, common: SqlType, members: Callable[[], set[Any]],
                needs: frozenset[Source]) -> Test:
    key = key_of(scope, left, common)

    def run() -> Optional[bool]:
        value, found = key(), members()
        if value is not None and value in found:
            return True
        return None if found and (value is None or None in found) else False

    bounds = _bounds(left, common, "=", lambda: members() - {None}, needs)
    return Test(run, [bounds], bool(bounds))


def _in_list(scope: Scope, node: n.InList) -> Test:
    left, mark = expressions.compile_scalar(scope, node.operand), scope.mark()
    items = [expressions.compile_scalar(scope, item) for item in node.items]
    common = operators.common_type([left, *items])
    keys = [key_of(scope, item, common) for item in items]

    def members() -> set[Any]:
        return {key() for key in keys}

    needs = scope.read_since(mark)
    return _membership(scope, left, common, members if needs else expressions.once(members), needs)


def _in_query(scope: Scope, node: n.InQuery) -> Test:
    left, mark = expressions.compile_scalar(scope, node.operand), scope.mark()
    field, rows, correlated = expressions.single_column(scope, node.query)
    current = Source()
    item = Expr(field.type, lambda: current.row[0])
    common = operators.common_type([left, item])
    key = key_of(scope, item, common)

    def members() -> set[Any]:
        return {key() for current.row in rows()}

    return _membership(scope, left, common, members if correlated else expressions.once(members),
                       scope.read_since(mark) if correlated else frozenset())


def _logical(scope: Scope, node: n.Logical) -> Test:
    tests = [compile_test(scope, term) for term in node.terms]
    runs, decisive = [test.run for test in tests], node.operator == "OR"

    def run() -> Optional[bool]:
        result: Optional[bool] = not decisive
        for term in runs:
            verdict = term()
            if verdict is decisive:
                return decisive
            if verdict is None:
                result = None
        return result

    exact = all(test.exact for test in tests)
    if decisive:
        return Test(run, [bounds for test in tests for bounds in test.alternatives], exact)
    alternatives: Alternatives = [[]]
    for test in tests:
        combined = combine(alternatives, test.alternatives)
        alternatives, exact = combined or alternatives, exact and combined is not None
    return Test(run, alternatives, exact)


def _not(scope: Scope, node: n.Not) -> Test:
    test = compile_test(scope, node.operand).run
    return Test(lambda: None if (verdict := test()) is None else not verdict)


def _is_null(scope: Scope, node: n.IsNull) -> Test:
    value = expressions.compile_scalar(scope, node.operand).run
    return Test(lambda: value() is None)


def _exists(scope: Scope, node: n.Exists) -> Test:
    mark = scope.mark()
    rows = select.compile_query(scope, node.query).run

    def run() -> bool:
        return next(rows(), None) is not None
    return Test(run if scope.correlated_since(mark) else expressions.once(run))


@functools.lru_cache(maxsize=256)
def like_pattern(pattern: str, escape: str = "") -> re.Pattern[str]:
    def translate(match: re.Match[str]) -> str:
        piece = match[0]
        if len(piece) == 1:
            return {"%": ".*", "_": ".", "[": "(?!)"}.get(piece, re.escape(piece))
        if piece[0] == escape:
            return re.escape(piece[1])
        negated = piece[1] == "^" and len(piece) > 3
        members = "".join(f"{re.escape(low)}-{re.escape(high)}" if high >= low else re.escape(low)
                          for low, high in re.findall(r"(.)(?:-(.))?", piece[1 + negated:-1], re.S))
        return f"[{'^' * negated}{members}]"

    escaped = re.escape(escape) + ".|" if escape else ""
    return re.compile(re.sub(escaped + r"\[[^\]]+\]|.", translate, pattern, flags=re.S), re.S)


def _like(scope: Scope, node: n.Like) -> Test:
    parts = [expressions.compile_scalar(scope, part)
             for part in (node.operand, node.pattern, node.escape) if part]
    parts = [part if part.type.family == "string"
             else operators.coerce(scope.session, part, NVARCHAR_MAX) for part in parts]
    common = operators.common_type(parts[:2])
    fold = unchanged if common.collation.binary else common.collation.fold

    def matches(text: str, pattern: str, escape: str = "") -> bool:
        compiled, text = like_pattern(fold(pattern), fold(escape)), fold(text)
        return bool(compiled.fullmatch(text)
                    or not common.is_unicode and compiled.fullmatch(text.rstrip(" ")))
    return Test(operators.apply(common, matches, *parts).run)


COMPILERS: dict[type, Callable[[Scope, Any], Test]] = {
    n.Comparison: _comparison, n.InList: _in_list, n.InQuery: _in_query, n.Logical: _logical,
    n.Not: _not, n.IsNull: _is_null, n.Exists: _exists, n.Like: _like}
