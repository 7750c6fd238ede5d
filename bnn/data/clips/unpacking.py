"""The most that LZ4 or Zstandard data can unpack to, from its blocks' headers alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

_LZ4_MAGIC, _ZSTD_MAGIC = 0x184D2204, 0xFD2FB528
_LZ4_BEST_RATIO = 255
_ZSTD_BLOCK_BYTES = 2**17
_ZSTD_REPEATED, _ZSTD_COMPRESSED = 1, 2


def most_unpacked_bytes(file: BinaryIO, end: int) -> int:
    """For the frames from the file's position up to `end`, where it is left."""
    total = 0
    while file.tell() < end:
        blocks = {_LZ4_MAGIC: _lz4_blocks, _ZSTD_MAGIC: _zstd_blocks}.get(_number(file, 4))
        if blocks is None:
            raise ValueError("a packet is neither LZ4 nor Zstandard")
        total += sum(blocks(file))
    if file.tell() != end:
        raise ValueError("a packet runs past its end")
    return total


def _lz4_blocks(file: BinaryIO) -> Iterator[int]:
    flags, largest = _number(file, 1), 256 << 2 * (_number(file, 1) >> 4)
    has_dictionary, has_checksum, has_size, has_block_checksums = (
        flags >> bit & 1 for bit in (0, 2, 3, 4)
    )
    file.seek(8 * has_size + 4 * has_dictionary + 1, 1)
    while header := _number(file, 4):
        stored, size = divmod(header, 2**31)
        yield size if stored else min(largest, _LZ4_BEST_RATIO * size)
        file.seek(size + 4 * has_block_checksums, 1)
    file.seek(4 * has_checksum, 1)


def _zstd_blocks(file: BinaryIO) -> Iterator[int]:
    flags, last = _number(file, 1), 0
    has_checksum, one_segment = flags >> 2 & 1, flags >> 5 & 1
    dictionary_bytes, size_bytes = (0, 1, 2, 4)[flags & 3], (one_segment, 2, 4, 8)[flags >> 6]
    file.seek((not one_segment) + dictionary_bytes + size_bytes, 1)
    while not last:
        header = _number(file, 3)
        last, kind, size = header & 1, header >> 1 & 3, header >> 3
        yield _ZSTD_BLOCK_BYTES if kind == _ZSTD_COMPRESSED else size
        file.seek(1 if kind == _ZSTD_REPEATED else size, 1)
    file.seek(4 * has_checksum, 1)


def _number(file: BinaryIO, size: int) -> int:
    if len(field := file.read(size)) < size:
        raise ValueError("a packet runs past its end")
    return int.from_bytes(field, "little")
