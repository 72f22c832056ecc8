"""Column metadata and values as a server sends them."""
import struct
from typing import Any, Callable, NamedTuple

from ..engine.session import ResultColumn
from ..values import documents, stored
from ..values.collation import collation_named, to_utf16
from ..values.types import LEGACY_LOBS, MAX, SCALED_TIMES, SqlType, Variant, sized

NULLABLE_TYPES = {"integer": 0x26, "float": 0x6D, "money": 0x6E, "temporal": 0x6F, "guid": 0x24}
NULLABLE_BIT, BINARY, TIMESTAMP_USER_TYPE = 0x68, 0xAD, 80
NULL_CHUNKED, CHUNK = b"\xff" * 8, 8000
JSON_TEXT = sized("varchar", MAX, collation_named("Latin1_General_100_BIN2_UTF8"))
CLR_CLASSES = {"hierarchyid": "SqlHierarchyId", "geometry": "SqlGeometry",
               "geography": "SqlGeography"}


class Wire(NamedTuple):
    type_info: bytes
    write: Callable[[Any], bytes]
    null: bytes


def short_text(text: str) -> bytes:
    data = to_utf16(text)[:510]
    return bytes([len(data) // 2]) + data


def long_text(text: str) -> bytes:
    data = to_utf16(text)[:4094]
    return struct.pack("<H", len(data) // 2) + data


def _chunked(data: bytes) -> bytes:
    chunks = (data[i:i + CHUNK] for i in range(0, len(data), CHUNK))
    return (struct.pack("<Q", len(data))
            + b"".join(struct.pack("<I", len(chunk)) + chunk for chunk in chunks) + bytes(4))


def swap_halves(type: SqlType, data: bytes) -> bytes:
    """Between the stored form and the wire's, either way."""
    if type.name in ("money", "datetime", "smalldatetime"):
        return data[len(data) // 2:] + data[:len(data) // 2]
    return data


def _encoder(type: SqlType) -> Callable[[Any], bytes]:
    encode = stored.encoder(type)
    if type.family in ("money", "temporal"):
        return lambda value: swap_halves(type, encode(value))
    return encode


def _variant(variant: Variant) -> bytes:
    type = variant.type
    details = stored.variant_details(type, b"")
    if type.family == "string":
        details = type.collation.wire + details
    # The id of bit is that of its nullable form, which a variant may not have.
    code = 0x32 if type.name == "bit" else type.system_id
    data = bytes([code, len(details)]) + details + _encoder(type)(variant.value)
    return struct.pack("<I", len(data)) + data


def _fixed_size(type: SqlType, nullable: bool) -> Wire:
    encode, size = _encoder(type), bytes([type.max_bytes])
    if type.family == "decimal":
        info = bytes([type.system_id, 17, type.precision, type.scale])
    elif type.name in SCALED_TIMES or type.name == "date":
        info = bytes([type.system_id, *([type.scale] if type.name != "date" else [])])
    elif nullable or type.family == "guid":
        info = bytes([NULLABLE_BIT if type.name == "bit" else NULLABLE_TYPES[type.family]]) + size
    else:
        return Wire(bytes([0x32 if type.name == "bit" else type.system_id]), encode, b"")
    return Wire(info, lambda value: size + encode(value), b"\0")


def _sequence(type: SqlType, text_size: int) -> Wire:
    encode, end = stored.encoder(type), text_size & ~type.is_unicode
    collation = type.collation.wire if type.family == "string" else b""
    if type.name in LEGACY_LOBS:
        def with_pointer(value: Any) -> bytes:
            data = encode(value)[:end]
            return b"\x10dummy textptr\0\0\0dummyTS\0" + struct.pack("<I", len(data)) + data
        return Wire(struct.pack("<BI", type.system_id, end) + collation + b"\x01" + long_text("t"),
                    with_pointer, b"\0")
    info = struct.pack("<Bh", BINARY if type.name == "timestamp" else type.system_id,
                       type.max_bytes) + collation
    if type.length == MAX:
        return Wire(info, lambda value: _chunked(encode(value)[:end]), NULL_CHUNKED)
    return Wire(info, lambda value: len(data := encode(value)).to_bytes(2, "little") + data,
                b"\xff\xff")


def _wire(column: ResultColumn, text_size: int) -> Wire:
    type = column.type
    if type.family in ("string", "binary"):
        return _sequence(type, text_size)
    if type.family in ("json", "vector"):
        text = _sequence(JSON_TEXT, text_size)
        return text if type.name == "json" else text._replace(
            write=lambda value: text.write(documents.vector_text(value)))
    if type.family == "xml":
        return Wire(b"\xf1\0", lambda value: _chunked(to_utf16(value)), NULL_CHUNKED)
    if type.family == "clr":
        names = b"".join(map(short_text, ("master", "sys", type.name)))
        assembly = f"Microsoft.SqlServer.Types.{CLR_CLASSES[type.name]}, Microsoft.SqlServer.Types"
        return Wire(struct.pack("<Bh", 0xF0, type.max_bytes) + names + long_text(assembly),
                    _chunked, NULL_CHUNKED)
    if type.family == "variant":
        return Wire(struct.pack("<BI", 0x62, 8009), _variant, bytes(4))
    return _fixed_size(type, column.nullable)


def describe(column: ResultColumn, text_size: int) -> tuple[bytes, Wire]:
    """The column's metadata, less its name, and how to write its values."""
    wire = _wire(column, text_size)
    return struct.pack("<IH", TIMESTAMP_USER_TYPE * (column.type.name == "timestamp"),
                       8 | column.nullable) + wire.type_info, wire
