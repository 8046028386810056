"""Writes a gzip file that is mostly zeros, without deflating the zeros each time.

The result is one ordinary gzip member (RFC 1952): some viewers read only a file's first.
"""

import struct
from collections.abc import Buffer
from dataclasses import dataclass
from functools import cache

from isal import isal_zlib

MAX_ZERO_RUN_BYTES = 1 << 20
_HEADER = bytes.fromhex("1f8b08000000000000ff")  # deflate, with no name and no time
_FINAL_BLOCK = bytes.fromhex("0300")  # empty


@dataclass(frozen=True, slots=True)
class _Segment:
    """Deflate blocks that end on a byte and reference no earlier data, so they concatenate."""

    blocks: bytes
    crc: int
    size: int


class SparseGzipWriter:
    """Collects data at ascending offsets. Every other byte of the file is 0."""

    def __init__(self) -> None:
        self._chunks, self._crc, self._size = [_HEADER], 0, 0

    def write_at(self, offset: int, data: Buffer) -> None:
        self._pad_to(offset)
        self._append(_deflate_segment(data))

    def finish(self, size: int) -> bytes:
        """Return the gzip file, whose content has `size` bytes."""
        self._pad_to(size)
        trailer = struct.pack("<II", self._crc, size % 2**32)
        return b"".join([*self._chunks, _FINAL_BLOCK, trailer])

    def _pad_to(self, offset: int) -> None:
        while (missing := offset - self._size) > 0:
            run = min(1 << missing.bit_length() - 1, MAX_ZERO_RUN_BYTES)
            self._append(_deflate_zeros(run))

    def _append(self, segment: _Segment) -> None:
        self._chunks.append(segment.blocks)
        self._crc = isal_zlib.crc32_combine(self._crc, segment.crc, segment.size)
        self._size += segment.size


@cache
def _deflate_zeros(size: int) -> _Segment:
    return _deflate_segment(bytes(size))


def _deflate_segment(data: Buffer) -> _Segment:
    # ISA-L deflates these maps about ten times as fast as zlib.
    compressor = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)
    blocks = compressor.compress(data) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    return _Segment(blocks, isal_zlib.crc32(data), memoryview(data).nbytes)
