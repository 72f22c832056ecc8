"""xml, json and vector: the text that the server gives back, and what it stores."""
import json
import re
import struct
import zlib
from xml.dom import minidom
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape
from typing import Any

from ..errors import conversion_error


def _xml_nodes(text: str) -> Any:
    """A value may be a fragment, so it is parsed inside a root of ours."""
    content = re.sub(r"^\ufeff?(<\?xml\s[^>]*\?>)?", "", text)
    try:
        return minidom.parseString(f"<root>{content}</root>").documentElement.childNodes
    except (ExpatError, UnicodeError) as error:
        raise conversion_error(9400, f"XML parsing: {error}") from None


def _xml_text(node: Any) -> str:
    if node.nodeType in (node.TEXT_NODE, node.CDATA_SECTION_NODE):
        return escape(node.data) if node.data.strip() else ""
    if node.nodeType != node.ELEMENT_NODE:
        return str(node.toxml())
    head = node.tagName + "".join(' %s="%s"' % (name, escape(value, {'"': "&quot;"}))
                                  for name, value in node.attributes.items())
    body = "".join(map(_xml_text, node.childNodes))
    return f"<{head}>{body}</{node.tagName}>" if body else f"<{head}/>"


def normal_xml(text: str) -> str:
    return "".join(map(_xml_text, _xml_nodes(text)))


def stored_xml(text: str) -> bytes:
    """The real signature, then bytes that no reader should try to understand."""
    return b"\xdf\xff\x01\xb0\x04" + zlib.compress(text.encode(), 0)


def normal_json(text: str) -> str:
    try:
        if not isinstance(json.loads(text), (dict, list)):
            raise ValueError("it is neither an object nor an array")
    except ValueError as error:
        raise conversion_error(13609, f"JSON text is not properly formatted: {error}") from None
    return re.sub(r'("(?:\\.|[^"\\])*")|\s+', lambda match: match[1] or "", text)


def stored_json(text: str) -> bytes:
    """The real form is not established; this one is merely not the text."""
    return zlib.compress(text.encode("utf-8", "surrogatepass"), 0)


def parse_vector(text: str, dimensions: int) -> tuple[float, ...]:
    try:
        numbers = json.loads(text)
        return struct.unpack(f"<{dimensions}f", struct.pack(f"<{dimensions}f", *numbers))
    except (ValueError, TypeError, OverflowError, struct.error):
        raise conversion_error(
            42204, f"The text is not a JSON array of {dimensions} numbers.") from None


def vector_text(vector: tuple[float, ...]) -> str:
    return "[" + ",".join(scientific(number, 7) for number in vector) + "]"


def stored_vector(vector: tuple[float, ...]) -> bytes:
    return struct.pack(f"<BBH4x{len(vector)}f", 0xA9, 1, len(vector), *vector)


def scientific(number: float, decimals: int) -> str:
    return three_digit_exponent(f"{number:.{decimals}e}")


def three_digit_exponent(text: str) -> str:
    return re.sub(r"(e[-+])(\d\d)$", r"\g<1>0\2", text)
