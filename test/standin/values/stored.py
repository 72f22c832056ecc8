"""The bytes of a value in a row. TDS uses the same forms, but for a few that it rearranges."""
import functools
import struct
from decimal import Decimal
from typing import Any, Callable

from . import documents, temporal
from .collation import from_utf16, to_utf16
from .temporal import DAY, MINUTE, YEAR_1900
from .types import SCALED_TIMES, SqlType, Variant, time_bytes

Encoder = Callable[[Any], bytes]
NUMBER_FORMATS = {"bit": "B", "tinyint": "B", "smallint": "h", "int": "i", "null": "i",
                  "bigint": "q", "real": "f", "float": "d", "money": "q", "smallmoney": "i"}


def unchanged(value: Any) -> Any:
    return value


def datetime_bytes(ticks: int) -> bytes:
    days, rest = divmod(temporal.thirds(ticks - YEAR_1900), 300 * 86400)
    return struct.pack("<Ii", rest, days)


def _temporal_encoder(type: SqlType) -> Encoder:
    size, unit = time_bytes(type.scale), 10 ** (7 - type.scale)

    def date(ticks: int) -> bytes:
        return (ticks // DAY).to_bytes(3, "little")

    def time(ticks: int) -> bytes:
        return int(ticks % DAY // unit).to_bytes(size, "little")

    encoders: dict[str, Encoder] = {
        "date": date, "time": time, "datetime": datetime_bytes,
        "smalldatetime": lambda v: struct.pack("<HH", v % DAY // MINUTE, (v - YEAR_1900) // DAY),
        "datetime2": lambda v: time(v) + date(v),
        "datetimeoffset": lambda v: time(v[0]) + date(v[0]) + struct.pack("<h", v[1])}
    return encoders[type.name]


def variant_details(type: SqlType, collation: bytes) -> bytes:
    if type.family == "decimal":
        return bytes([type.precision, type.scale])
    if type.name in SCALED_TIMES:
        return bytes([type.scale])
    if type.family in ("string", "binary"):
        return struct.pack("<H", type.max_bytes) + (collation if type.family == "string" else b"")
    return b""


def variant_bytes(variant: Variant) -> bytes:
    type = variant.type
    return (bytes([type.system_id, 1]) + variant_details(type, struct.pack("<I", type.collation.id))
            + encoder(type)(variant.value))


@functools.cache
def encoder(type: SqlType) -> Encoder:
    family = type.family
    if type.name in NUMBER_FORMATS:
        pack: Encoder = struct.Struct("<" + NUMBER_FORMATS[type.name]).pack
        return (lambda v: pack(int(v * 10000))) if family == "money" else pack
    if family == "decimal":
        size, factor = type.max_bytes - 1, 10 ** type.scale
        return lambda v: bytes([v >= 0]) + abs(int(v * factor)).to_bytes(size, "little")
    if family == "temporal":
        return _temporal_encoder(type)
    if family == "string":
        narrow: Encoder = type.collation.encode
        return to_utf16 if type.is_unicode else narrow
    others: dict[str, Encoder] = {
        "xml": documents.stored_xml, "json": documents.stored_json,
        "vector": documents.stored_vector, "variant": variant_bytes}
    if family in others:
        return others[family]
    return unchanged


def _decode_temporal(type: SqlType, data: bytes) -> Any:
    if type.name == "datetime":
        count, days = struct.unpack("<Ii", data)
        return YEAR_1900 + days * DAY + temporal.from_thirds(count)
    if type.name == "smalldatetime":
        minutes, days = struct.unpack("<HH", data)
        return YEAR_1900 + days * DAY + minutes * MINUTE
    size = 0 if type.name == "date" else time_bytes(type.scale)
    time = int.from_bytes(data[:size], "little") * 10 ** (7 - type.scale)
    ticks = time + int.from_bytes(data[size:size + 3], "little") * DAY
    if len(data) != type.max_bytes or time >= DAY or ticks >= temporal.END:
        raise ValueError("not a date or time")
    if type.name == "datetimeoffset":
        return ticks, struct.unpack("<h", data[-2:])[0]
    return ticks


def decode(type: SqlType, data: bytes) -> Any:
    """The reverse of encoder(), for the types that a parameter or a cast can supply as bytes."""
    if type.name in NUMBER_FORMATS:
        number, = struct.unpack("<" + NUMBER_FORMATS[type.name], data)
        return Decimal(number).scaleb(-4) if type.family == "money" else number
    if type.family == "decimal":
        magnitude = int.from_bytes(data[1:], "little")
        return Decimal(magnitude if data[0] else -magnitude).scaleb(-type.scale)
    if type.family == "temporal":
        return _decode_temporal(type, data)
    if type.family == "string":
        return from_utf16(data) if type.is_unicode else type.collation.decode(data)
    return data
