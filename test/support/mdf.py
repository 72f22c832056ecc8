"""Just enough of the .mdf format to find a page and damage it on purpose."""

import struct

from support.ldf import checksum

PAGE_SIZE = 8192
DATA_PAGE = 1
CHECKSUM_OFFSET = 60


def data_pages_holding(path, text):
    """The numbers of the data pages in which this nvarchar text occurs."""
    data, wanted = path.read_bytes(), text.encode("utf-16le")
    return [offset // PAGE_SIZE for offset in range(0, len(data), PAGE_SIZE)
            if data[offset + 1] == DATA_PAGE and wanted in data[offset:offset + PAGE_SIZE]]


def seal(page):
    """A page's bytes with the checksum that fits them."""
    sealed = bytearray(page)
    struct.pack_into("<I", sealed, CHECKSUM_OFFSET, checksum(page, CHECKSUM_OFFSET))
    return bytes(sealed)
