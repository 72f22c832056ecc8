"""Records by LSN: from blocks kept in memory, or found in a real log file."""
import struct
from bisect import bisect_right
from typing import Iterator, Optional, Sequence

from .file import FIRST_SECTOR, LSN, PAGE, SECTOR, Block, Lsn, checksum

HAS_CHECKSUM = 2
VLF_HEADER = struct.Struct("<BB2xI8xQ")


def records_between(blocks: Sequence[Block], low: Lsn, high: Lsn) -> Iterator[tuple[Lsn, bytes]]:
    """Both ends are included."""
    start = max(bisect_right(blocks, low[:2], key=lambda block: block[:2]) - 1, 0)
    for index in range(start, len(blocks)):
        sequence, number, records = blocks[index]
        for slot, record in enumerate(records, 1):
            if (sequence, number, slot) > high:
                return
            if (sequence, number, slot) >= low:
                yield (sequence, number, slot), record


def _block_at(vlf: memoryview, at: int, sequence: int, parity: int) -> Optional[bytearray]:
    """With the bytes that its sector stamps displaced. None where the log ends."""
    used, size, flags = struct.unpack_from("<3H", vlf, at + 4)
    block = bytearray(vlf[at:at + size])
    if (not size or size % SECTOR or len(block) < size or used > size or not block[0] & FIRST_SECTOR
            or any(stamp & 0xC0 != parity for stamp in block[::SECTOR])
            or LSN.unpack_from(block, 12)[:2] != (sequence, at // SECTOR)):
        return None
    stored, block[24:28] = int.from_bytes(block[24:28], "little"), bytes(4)
    if flags & HAS_CHECKSUM and checksum(block) != stored:
        return None
    block[::SECTOR] = block[size - size // SECTOR:][::-1]
    return block


def _vlf_blocks(vlf: memoryview, sequence: int, parity: int) -> Iterator[Block]:
    at = PAGE
    while at < len(vlf) and (block := _block_at(vlf, at, sequence, parity)):
        count, used = struct.unpack_from("<HH", block, 2)
        edges = [*struct.unpack_from(f"<{count}H", block, used - 2 * count)[::-1], used - 2 * count]
        yield Block(sequence, at // SECTOR, [bytes(block[a:b]) for a, b in zip(edges, edges[1:])])
        at += len(block)


def blocks_in_file(data: bytes) -> list[Block]:
    """Those of the newest run of consecutive VLFs, whether or not they are still active."""
    vlfs, at = {}, PAGE
    while at + PAGE <= len(data):
        mark, parity, sequence, size = VLF_HEADER.unpack_from(data, at)
        if mark != 0xAB or size < PAGE:
            break
        if sequence:
            vlfs[sequence] = memoryview(data)[at:at + size], sequence, parity
        at += size
    first = last = max(vlfs, default=-1)
    while first - 1 in vlfs:
        first -= 1
    return [block for sequence in range(first, last + 1) if sequence in vlfs
            for block in _vlf_blocks(*vlfs[sequence])]
