"""Dates and times as counts of 100 ns: rounding, parsing and printing."""
import datetime
import re
import time
from typing import Any, Optional

from ..errors import SqlError, conversion_error, unsupported
from .types import SqlType

MILLISECOND = 10_000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def from_date(year: int, month: int, day: int) -> int:
    return (datetime.date(year, month, day).toordinal() - 1) * DAY


def to_date(ticks: int) -> datetime.date:
    return datetime.date.fromordinal(ticks // DAY + 1)


YEAR_1900, YEAR_1970, END = from_date(1900, 1, 1), from_date(1970, 1, 1), 3652059 * DAY
RANGES = {"datetime": (from_date(1753, 1, 1), END),
          "smalldatetime": (YEAR_1900, YEAR_1900 + 65536 * DAY)}
LITERAL = re.compile(
    r"\s*(?:(?P<packed>\d{8})|(?P<a>\d{1,4})[-/.](?P<b>\d\d?)[-/.](?P<c>\d{1,4}))?(?P<t>T|\s*)"
    r"(?:(?P<h>\d\d?):(?P<m>\d\d?)(?::(?P<s>\d\d?)(?:\.(?P<f>\d{1,9}))?)?\s*(?P<half>[AP]M)?)?"
    r"\s*(?P<zone>Z|[-+]\d\d?:\d\d)?\s*$", re.I)
STYLE_ORDERS = {101: "mdy", 103: "dmy", 104: "dmy", 105: "dmy", 110: "mdy",
                **dict.fromkeys((20, 21, 23, 102, 111, 112, 120, 121, 126, 127), "ymd")}
DATE_STYLES = {23: "{y}-{m}-{d}", 101: "{m}/{d}/{y}", 102: "{y}.{m}.{d}", 103: "{d}/{m}/{y}",
               104: "{d}.{m}.{y}", 111: "{y}/{m}/{d}", 112: "{y}{m}{d}"}


def utc_now() -> int:
    return YEAR_1970 + time.time_ns() // 100


def thirds(ticks: int) -> int:
    """In the 1/300 s of datetime, rounded."""
    return (ticks * 3 + 50_000) // 100_000


def from_thirds(count: int) -> int:
    return (count * 10 + 1) // 3 * MILLISECOND


def local_and_offset(value: Any, type: SqlType) -> tuple[int, int]:
    """The wall-clock time and zone of a value of any date or time type."""
    if type.name == "datetimeoffset":
        return value[0] + value[1] * MINUTE, value[1]
    if type.name == "datetime":
        return (thirds(value) * 100_000 + 1) // 3, 0
    return (YEAR_1900 + value if type.name == "time" else value), 0


def fit(local: int, offset: int, type: SqlType) -> Any:
    """A wall-clock time as a value of the type, rounded as the server rounds."""
    if type.name == "date":
        local -= local % DAY
    elif type.name == "datetime":
        local = from_thirds(thirds(local))
    elif type.name == "smalldatetime":
        local = (from_thirds(thirds(local)) + MINUTE // 2) // MINUTE * MINUTE
    else:
        unit = 10 ** (7 - type.scale)
        rounded = (local + unit // 2) // unit * unit
        overflows = rounded == END or type.name == "time" and rounded // DAY > local // DAY
        local = rounded - unit if overflows else rounded
    low, high = RANGES.get(type.name, (0, END))
    if not low <= local < high or type.name == "datetimeoffset" and not (
            0 <= local - offset * MINUTE < END):
        raise SqlError(242, f"The conversion to a {type.name} data type resulted in an "
                            "out-of-range value.")
    if type.name == "datetimeoffset":
        return local - offset * MINUTE, offset
    return local % DAY if type.name == "time" else local


def parse_zone(zone: Optional[str]) -> int:
    if not zone or zone in "Zz":
        return 0
    hours, minutes = zone[1:].split(":")
    offset = int(hours) * 60 + int(minutes)
    if offset > 14 * 60:
        raise ValueError(zone)
    return -offset if zone[0] == "-" else offset


def _parse_date(match: re.Match[str], legacy: bool, order: str) -> int:
    if match["packed"]:
        digits = match["packed"]
        return from_date(int(digits[:4]), int(digits[4:6]), int(digits[6:]))
    if not match["a"]:
        return YEAR_1900
    if len(match["a"]) == 4:
        # The old types read even yyyy-nn-nn by DATEFORMAT, unless a T follows.
        swapped = legacy and match["t"] != "T" and order.index("d") < order.index("m")
        order = "ydm" if swapped else "ymd"
    parts = dict(zip(order, (match["a"], match["b"], match["c"])))
    year = int(parts["y"])
    if len(parts["y"]) <= 2:
        year += 2000 if year < 50 else 1900
    return from_date(year, int(parts["m"]), int(parts["d"]))


def parse(text: str, type: SqlType, date_format: str, style: Optional[int]) -> Any:
    match = LITERAL.match(text)
    legacy = type.name in RANGES
    try:
        if not match or legacy and (len(match["f"] or "") > 3 or len(match["zone"] or "") > 1):
            raise ValueError(text)
        hour, minute, second = (int(match[part] or 0) for part in "hms")
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"].upper() == "PM")
        datetime.time(hour, minute, second)
        local = (_parse_date(match, legacy, STYLE_ORDERS.get(style or 0, date_format))
                 + hour * HOUR + minute * MINUTE + second * SECOND
                 + (int((match["f"] or "").ljust(9, "0")) + 50) // 100)
        return fit(local, parse_zone(match["zone"]), type)
    except ValueError:
        raise conversion_error(241, "Conversion failed when converting date and/or time from "
                                    "character string.") from None


def to_text(value: Any, type: SqlType, style: Optional[int]) -> str:
    local, offset = (value, 0) if type.name == "datetime" else local_and_offset(value, type)
    if style is None:
        style = 0 if type.name in RANGES else 121
    if style == 127:
        local -= offset * MINUTE
    day = to_date(local)
    fields = {"y": f"{day.year:04}", "m": f"{day.month:02}", "d": f"{day.day:02}"}
    hour, minute, second = local % DAY // HOUR, local % HOUR // MINUTE, local % MINUTE // SECOND
    clock = f"{hour:02}:{minute:02}:{second:02}"
    if style in DATE_STYLES:
        return DATE_STYLES[style].format(**fields)
    if style in (8, 24, 108):
        return clock
    if style in (0, 100):
        return (f"{day:%b} {day.day:2} {day.year:04} {(hour - 1) % 12 + 1:2}:{minute:02}"
                + ("AM" if hour < 12 else "PM"))
    if style not in (20, 21, 25, 120, 121, 126, 127):
        raise unsupported(f"date style {style}")
    digits = 3 if type.name in RANGES else type.scale
    if digits and style not in (20, 120) and (style < 126 or local % SECOND):
        clock += "." + f"{local % SECOND:07}"[:digits]
    if type.name == "datetimeoffset":
        zone = f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
        clock += {126: zone, 127: "Z"}.get(style, " " + zone)
    date = DATE_STYLES[23].format(**fields)
    return {"date": date, "time": clock}.get(type.name, date + " T"[style >= 126] + clock)
