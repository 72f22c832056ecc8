"""The data types, and the Python value that stands for each.

integers, bit: int          decimal, money: Decimal          real, float: float
strings, xml, json: str     binary, CLR types: bytes         uniqueidentifier: its stored bytes
date and time types: int, in 100 ns since 0001-01-01 (datetime as displayed, in milliseconds)
datetimeoffset: (UTC ticks, minutes)      vector: floats      sql_variant: Variant
"""
import decimal
from typing import Any, Callable, NamedTuple, Optional, Sequence

from ..errors import compile_error
from .collation import SERVER_COLLATION, Collation

MAX = -1
decimal.DefaultContext.prec = 120       # every thread's context starts from this one
decimal.setcontext(decimal.DefaultContext.copy())


class Kind(NamedTuple):
    system_id: int
    family: str
    size: int = 0
    precision: int = 0
    scale: int = 0
    user_id: int = 0


# In rising order of precedence.
KINDS = {
    "null": Kind(56, "null", 4, 10),    # the literal NULL, which yields to every type
    "binary": Kind(173, "binary"), "varbinary": Kind(165, "binary"),
    "char": Kind(175, "string"), "varchar": Kind(167, "string"),
    "nchar": Kind(239, "string"), "nvarchar": Kind(231, "string"),
    "uniqueidentifier": Kind(36, "guid", 16), "timestamp": Kind(189, "binary", 8),
    "image": Kind(34, "binary"), "text": Kind(35, "string"), "ntext": Kind(99, "string"),
    "bit": Kind(104, "integer", 1, 1), "tinyint": Kind(48, "integer", 1, 3),
    "smallint": Kind(52, "integer", 2, 5), "int": Kind(56, "integer", 4, 10),
    "bigint": Kind(127, "integer", 8, 19),
    "smallmoney": Kind(122, "money", 4, 10, 4), "money": Kind(60, "money", 8, 19, 4),
    "numeric": Kind(108, "decimal"), "decimal": Kind(106, "decimal"),
    "real": Kind(59, "float", 4, 24), "float": Kind(62, "float", 8, 53),
    "time": Kind(41, "temporal"), "date": Kind(40, "temporal", 3, 10),
    "smalldatetime": Kind(58, "temporal", 4, 16), "datetime": Kind(61, "temporal", 8, 23, 3),
    "datetime2": Kind(42, "temporal"), "datetimeoffset": Kind(43, "temporal"),
    "xml": Kind(241, "xml"), "json": Kind(244, "json"), "vector": Kind(165, "vector", user_id=255),
    "sql_variant": Kind(98, "variant"), "hierarchyid": Kind(240, "clr", user_id=128),
    "geometry": Kind(240, "clr", user_id=129), "geography": Kind(240, "clr", user_id=130),
}
PRECEDENCE = {name: rank for rank, name in enumerate(KINDS)}
SYNONYMS = {"integer": "int", "dec": "decimal", "rowversion": "timestamp", "character": "char",
            "double precision": "float"}
NUMBERS = ("integer", "decimal", "money", "float")
# Name: (bytes beyond the time, characters without a fraction).
SCALED_TIMES = {"time": (0, 8), "datetime2": (3, 19), "datetimeoffset": (5, 26)}
SIZED = ("char", "varchar", "nchar", "nvarchar", "binary", "varbinary")
LEGACY_LOBS = ("text", "ntext", "image")
ALWAYS_MAX = (*LEGACY_LOBS, "xml", "json", "geometry", "geography")


class SqlType(NamedTuple):
    name: str
    length: int = 0                     # as declared: characters, bytes or dimensions; or MAX
    precision: int = 0
    scale: int = 0
    collation: Collation = SERVER_COLLATION

    @property
    def family(self) -> str:
        return KINDS[self.name].family

    @property
    def system_id(self) -> int:
        return KINDS[self.name].system_id

    @property
    def user_id(self) -> int:
        return KINDS[self.name].user_id or self.system_id

    @property
    def is_unicode(self) -> bool:
        return self.name in ("nchar", "nvarchar", "ntext")

    @property
    def is_padded(self) -> bool:
        return self.name in ("char", "nchar", "binary", "timestamp")

    @property
    def is_variable(self) -> bool:
        return not self.is_padded and self.family not in (*NUMBERS, "temporal", "guid", "null")

    @property
    def max_bytes(self) -> int:
        """As sys.columns.max_length gives it."""
        if self.name in SCALED_TIMES:
            return time_bytes(self.scale) + SCALED_TIMES[self.name][0]
        if self.family == "decimal":
            return 5 + 4 * sum(self.precision > limit for limit in (9, 19, 28))
        if self.name in LEGACY_LOBS:
            return 16
        if self.name == "vector":
            return 8 + 4 * self.length
        if self.length == MAX:
            return MAX
        return KINDS[self.name].size or self.length * (2 if self.is_unicode else 1)


class Variant(NamedTuple):
    type: SqlType
    value: Any


def time_bytes(scale: int) -> int:
    return 3 + (scale > 2) + (scale > 4)


def _within(value: int, low: int, high: int, name: str) -> int:
    if not low <= value <= high:
        raise compile_error(131, f"The size ({value}) given to the type '{name}' is not between "
                                 f"{low} and {high}.")
    return value


def make_type(name: str, arguments: Sequence[int] = (), collation: Collation = SERVER_COLLATION,
              default_length: int = 1) -> SqlType:
    """The built-in type that `name(arguments)` declares."""
    kind = KINDS[name]
    first = arguments[0] if arguments else None
    if name in SIZED:
        length = default_length if first is None else first
        if length != MAX or "var" not in name:
            _within(length, 1, 4000 if name[0] == "n" else 8000, name)
        return SqlType(name, length, collation=collation)
    if kind.family == "decimal":
        precision = _within(18 if first is None else first, 1, 38, name)
        return SqlType(name, 0, precision,
                       _within(arguments[1] if len(arguments) > 1 else 0, 0, precision, name))
    if name in SCALED_TIMES:
        scale = _within(7 if first is None else first, 0, 7, name)
        return SqlType(name, 0, SCALED_TIMES[name][1] + scale + bool(scale), scale)
    if name == "float" and first is not None:
        return make_type("real" if _within(first, 1, 53, name) <= 24 else "float")
    if name == "vector":
        return SqlType(name, _within(first or 0, 1, 1998, name))
    if arguments:
        raise compile_error(2716, f"Cannot specify a column width on data type {name}.")
    length = {"timestamp": 8, "sql_variant": 8016, "hierarchyid": 892}.get(name, 0)
    return SqlType(name, MAX if name in ALWAYS_MAX else length, kind.precision, kind.scale,
                   collation)


def sized(name: str, length: int, collation: Collation = SERVER_COLLATION) -> SqlType:
    """A variable string or binary type that is long enough, max if need be."""
    too_long = length == MAX or length > (4000 if name == "nvarchar" else 8000)
    return SqlType(name, MAX if too_long else max(length, 1), collation=collation)


def builtin(declaration: str) -> SqlType:
    """A type from its spelling without blanks, such as nvarchar(60)."""
    if declaration == "sysname":
        return SYSNAME
    name, _, rest = declaration.rstrip(")").partition("(")
    return make_type(name, [MAX if a == "max" else int(a) for a in rest.split(",") if a])


SYSNAME = make_type("nvarchar", [128])
NULL, BIT, INT, BIGINT, FLOAT, DATETIME, DATETIME2, DATETIMEOFFSET, VARIANT = map(builtin, (
    "null", "bit", "int", "bigint", "float", "datetime", "datetime2", "datetimeoffset",
    "sql_variant"))
NVARCHAR_MAX, VARBINARY_MAX = builtin("nvarchar(max)"), builtin("varbinary(max)")


class Extreme:
    """Sorts below or above every value."""

    def __init__(self, rank: int) -> None:
        self.rank = rank

    def __lt__(self, other: object) -> bool:
        return self.rank < getattr(other, "rank", 0)

    def __gt__(self, other: object) -> bool:
        return self.rank > getattr(other, "rank", 0)


NULL_KEY, HIGHEST = Extreme(-1), Extreme(1)
VARIANT_ORDER = {"guid": 0, "binary": 1, "string": 2, "integer": 3, "decimal": 3, "money": 3,
                 "float": 4, "temporal": 5}


def _variant_key(variant: Variant) -> Any:
    base = variant.type
    if base.family == "string":
        return 2, SERVER_COLLATION.sort_key(True)(variant.value)
    return VARIANT_ORDER[base.family], sort_key(base)(variant.value)


def comparison_key(type: SqlType) -> Optional[Callable[[Any], Any]]:
    """What to compare in place of a value that is not NULL; None if the value itself will do."""
    if type.name in ALWAYS_MAX or type.name == "vector":
        raise compile_error(306, f"The {type.name} data type cannot be compared or sorted.")
    if type.family == "string":
        return type.collation.sort_key(type.is_unicode)
    if type.family == "binary":
        return lambda value: value.rstrip(b"\0")
    if type.family == "guid":
        return lambda g: g[10:] + g[8:10] + g[6:8] + g[4:6] + g[:4]
    if type.name == "datetimeoffset":
        return lambda value: value[0]
    return _variant_key if type.family == "variant" else None


def sort_key(type: SqlType) -> Callable[[Any], Any]:
    """Like comparison_key, but NULL is allowed and sorts first."""
    key = comparison_key(type)
    if key is None:
        return lambda value: NULL_KEY if value is None else value
    known = key
    return lambda value: NULL_KEY if value is None else known(value)
