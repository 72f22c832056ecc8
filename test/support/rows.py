"""Brings PostgreSQL's values and the corpus's JSON to one form, so that rows compare exactly."""

import datetime
import hashlib
import re
import struct
from collections import Counter
from decimal import Decimal

# The corpus gives longer values as a length and a hash.
LONGEST_VALUE = 1000
TIME_PARSERS = {
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    **dict.fromkeys(["smalldatetime", "datetime", "datetime2", "datetimeoffset"],
                    datetime.datetime.fromisoformat),
}


def base_type(column):
    return column["type"].partition("(")[0]


def expected_row(table, row):
    return tuple(_expected_value(base_type(column), value)
                 for column, value in zip(table["columns"], row, strict=True))


def expected_rows(table, rows=None):
    """The table's final rows, or the given ones, as a multiset."""
    return Counter(expected_row(table, row) for row in (table["rows"] if rows is None else rows))


def actual_rows(table, rows):
    """Rows from PostgreSQL, whose columns are in the table's order, as a multiset."""
    types = [base_type(column) for column in table["columns"]]
    return Counter(tuple(_actual_value(*each) for each in zip(types, row, strict=True))
                   for row in rows)


def assert_same_rows(table, actual, expected):
    missing, surplus = list((expected - actual).elements()), list((actual - expected).elements())
    if missing or surplus:
        raise AssertionError(f"{table['schema']}.{table['name']} is wrong\n"
                             f"{len(missing)} missing: {missing[:3]}\n"
                             f"{len(surplus)} surplus: {surplus[:3]}")


def _expected_value(source_type, value):
    if value is None:
        return None
    if isinstance(value, dict):
        return tuple(sorted(value.items()))
    if source_type in TIME_PARSERS:
        # PostgreSQL keeps six digits, and the seventh is cut off, not rounded.
        six_digits = re.sub(r"\.(\d+)", lambda digits: "." + digits[1].ljust(6, "0")[:6], value)
        return TIME_PARSERS[source_type](six_digits)
    return _single_precision(value) if source_type == "real" else value


def _actual_value(source_type, value):
    if isinstance(value, memoryview):
        return "0x" + value.hex() if len(value) <= LONGEST_VALUE else _digest("bytes", value, value)
    if isinstance(value, str) and len(value) > LONGEST_VALUE:
        return _digest("chars", value, value.encode())
    if isinstance(value, Decimal):
        return format(value, "f")
    return _single_precision(value) if source_type == "real" and value is not None else value


def _digest(unit, value, raw):
    return (unit, len(value)), ("sha256", hashlib.sha256(raw).hexdigest())


def _single_precision(number):
    return struct.unpack("f", struct.pack("f", number))[0]
