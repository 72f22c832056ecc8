"""xml, json and vector: the text that the server gives back, and what it stores."""
import json
import re
import struct
import zlib
from typing import Any
from xml.dom import minidom
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape

from ..errors import conversion_error
from .collation import to_utf16

TEXT, QUALIFIED_NAME, NAME, COMMENT, INSTRUCTION = b"\x11", b"\xef", b"\xf0", b"\xf3", b"\xf4"
END_ATTRIBUTES, ATTRIBUTE, END_ELEMENT, ELEMENT = b"\xf5", b"\xf6", b"\xf7", b"\xf8"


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


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _counted(text: str) -> bytes:
    return _varint(len(to_utf16(text)) // 2) + to_utf16(text)


class _BinaryXml:
    """MS-BINXML, in which a name is defined before its first use."""

    def __init__(self) -> None:
        self.data = bytearray(b"\xdf\xff\x01\xb0\x04")
        self._names = {"": 0}
        self._qualified: dict[bytes, int] = {}

    def _name(self, name: str) -> bytes:
        if name not in self._names:
            self._names[name] = len(self._names)
            self.data += NAME + _counted(name)
        return _varint(self._names[name])

    def _open(self, token: bytes, node: Any) -> None:
        parts = (("", node.nodeName, "") if node.nodeName.partition(":")[0] == "xmlns"
                 else (node.namespaceURI, node.prefix, node.localName))
        name = b"".join(self._name(part or "") for part in parts)
        if name not in self._qualified:
            self._qualified[name] = len(self._qualified) + 1
            self.data += QUALIFIED_NAME + name
        self.data += token + _varint(self._qualified[name])

    def add(self, node: Any) -> None:
        if node.nodeType == node.ELEMENT_NODE:
            self._open(ELEMENT, node)
            for attribute in node.attributes.values():
                self._open(ATTRIBUTE, attribute)
                self.data += TEXT + _counted(attribute.value)
            self.data += END_ATTRIBUTES * bool(node.attributes)
            for child in node.childNodes:
                self.add(child)
            self.data += END_ELEMENT
        elif node.nodeType == node.PROCESSING_INSTRUCTION_NODE:
            target = self._name(node.target)
            self.data += INSTRUCTION + target + _counted(node.data)
        else:
            self.data += (COMMENT if node.nodeType == node.COMMENT_NODE else TEXT)
            self.data += _counted(node.data)


def stored_xml(text: str) -> bytes:
    document = _BinaryXml()
    for node in _xml_nodes(text):
        document.add(node)
    return bytes(document.data)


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
