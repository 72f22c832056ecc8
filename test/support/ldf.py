"""Just enough of the .ldf format to write a log piece by piece, and to damage one on purpose."""

import functools
import operator
import struct
from dataclasses import dataclass, replace

SECTOR = 512
HEADER_SIZE = 8192
BOTH_PARITIES = 0xC0
FIRST_SECTOR, LAST_SECTOR = 0x10, 0x08
HAS_CHECKSUM = 2


def format_lsn(sequence, block, slot):
    return f"{sequence:08x}:{block:08x}:{slot:04x}"


def checksum(data, field_offset):
    """Of a log block or a page, whose own checksum field counts as zero."""
    data = data[:field_offset] + bytes(4) + data[field_offset + 4:]
    total = 0
    for words in struct.iter_unpack("<128I", data):
        total = ((total << 1 | total >> 31) & 0xFFFFFFFF) ^ functools.reduce(operator.xor, words)
    return total


def seal(block):
    """A block's bytes with the checksum that fits them, if the block has one."""
    if not block[8] & HAS_CHECKSUM:
        return bytes(block)
    return bytes(block[:24] + struct.pack("<I", checksum(block, 24)) + block[28:])


@dataclass(frozen=True)
class Block:
    offset: int
    data: bytes

    @property
    def record_count(self):
        return struct.unpack_from("<H", self.data, 2)[0]

    @property
    def lsn(self):
        return self._lsn_of(1)

    @property
    def last_lsn(self):
        return self._lsn_of(self.record_count)

    def _lsn_of(self, slot):
        sequence, block = struct.unpack_from("<II", self.data, 12)
        return format_lsn(sequence, block, slot)

    def holds(self, lsn):
        return self.lsn <= lsn <= self.last_lsn

    def in_other_pass(self, sequence):
        """The block as the previous or the next use of its VLF would have written it."""
        data = bytearray(self.data)
        struct.pack_into("<I", data, 12, sequence)
        data[::SECTOR] = bytes(stamp ^ BOTH_PARITIES for stamp in data[::SECTOR])
        return replace(self, data=seal(data))


@dataclass(frozen=True)
class Vlf:
    offset: int
    size: int
    sequence: int
    header: bytes
    blocks: list

    def unused_header(self):
        header = bytearray(self.header)
        header[1], header[4:8], header[12:16] = 0, bytes(4), bytes(4)
        return bytes(header)

    def in_other_pass(self, sequence):
        """The VLF as its previous or its next use would have left it."""
        header = bytearray(self.header)
        header[1] ^= BOTH_PARITIES
        struct.pack_into("<I", header, 4, sequence)
        header[12] ^= 1
        return replace(self, sequence=sequence, header=bytes(header),
                       blocks=[block.in_other_pass(sequence) for block in self.blocks])


class Log:
    """A whole log file. Its VLFs in use, and their blocks, are in log order."""

    def __init__(self, path):
        self.data = path.read_bytes()
        self.vlfs = sorted((vlf for vlf in self._read_vlfs() if vlf.sequence),
                           key=lambda vlf: vlf.sequence)
        self.blocks = [block for vlf in self.vlfs for block in vlf.blocks]

    def block_of(self, lsn):
        block, = [block for block in self.blocks if block.holds(lsn)]
        return block

    def vlf_of(self, block):
        vlf, = [vlf for vlf in self.vlfs if vlf.offset <= block.offset < vlf.offset + vlf.size]
        return vlf

    def wraps_after(self, lsn):
        """Whether the log goes back toward the start of the file after this record."""
        offsets = [block.offset for block in self.blocks if block.last_lsn >= lsn]
        return offsets != sorted(offsets)

    def _read_vlfs(self):
        offset = HEADER_SIZE
        while offset < len(self.data):
            header = self.data[offset:offset + SECTOR]
            parity, sequence, size = struct.unpack_from("<xB2xI8xQ", header)
            assert header[0] == 0xAB and size > 0, f"no VLF at {offset:#x}"
            blocks = list(self._read_blocks(offset, size, sequence, parity)) if sequence else []
            yield Vlf(offset, size, sequence, header, blocks)
            offset += size

    def _read_blocks(self, vlf_offset, vlf_size, sequence, parity):
        position = HEADER_SIZE
        while position < vlf_size:
            offset = vlf_offset + position
            stamp, size, *address = struct.unpack_from("<B5xH4xII", self.data, offset)
            if (stamp & ~LAST_SECTOR != parity | FIRST_SECTOR or size == 0
                    or address != [sequence, position // SECTOR]):
                return
            yield Block(offset, self.data[offset:offset + size])
            position += size


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def flip_bit(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        byte, = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


class LogWriter:
    """Writes a real log again, block by block and in place, as SQL Server once did.

    The file starts with every VLF unused. With recycled=True, each holds an earlier pass instead,
    so that what follows the end of the log is old blocks and not zeros.
    """

    def __init__(self, log, path, recycled=False):
        self.log = log
        self.path = path
        self.pending = list(log.blocks)
        # The last record that is wholly in the file.
        self.written_lsn = format_lsn(0, 0, 0)
        path.write_bytes(log.data)
        path.chmod(0o644)
        for vlf in log.vlfs:
            overwrite(path, vlf.offset, vlf.unused_header().ljust(vlf.size, b"\0"))
            if recycled:
                self.write_vlf(vlf.in_other_pass(vlf.sequence - len(log.vlfs)))

    def write_vlf(self, vlf):
        overwrite(self.path, vlf.offset, vlf.header)
        for block in vlf.blocks:
            overwrite(self.path, block.offset, block.data)

    def write_part(self, sectors):
        """Writes only these sectors of the next block, which stays pending."""
        block = self._begin_block()
        for sector in sectors:
            start = sector * SECTOR
            overwrite(self.path, block.offset + start, block.data[start:start + SECTOR])

    def write_block(self, damaged_data=None):
        block = self._begin_block()
        overwrite(self.path, block.offset, damaged_data or block.data)
        self.pending.pop(0)
        self.written_lsn = block.last_lsn if block.record_count else self.written_lsn

    def write_through(self, lsn):
        while self.written_lsn < lsn:
            self.write_block()

    def write_up_to(self, block):
        while self.pending[0] is not block:
            self.write_block()

    def write_rest(self):
        while self.pending:
            self.write_block()

    def _begin_block(self):
        block = self.pending[0]
        vlf = self.log.vlf_of(block)
        if block is vlf.blocks[0]:
            overwrite(self.path, vlf.offset, vlf.header)
        return block
