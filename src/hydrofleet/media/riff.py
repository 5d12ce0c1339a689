"""The chunks of a WAV file's header, also where `flac --keep-foreign-metadata` has kept them."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

_MAX_CHUNKS, _MAX_CHUNK_BYTES = 256, 1 << 22
_FLAC_APPLICATION, _FLAC_LAST = 2, 0x80

Chunks = Iterator[tuple[bytes, int]]  # Yields a name and a length, with the stream at the content.


def wav_data(stream: BinaryIO) -> tuple[int, int] | None:
    """Where a WAV file's samples start, and how many bytes of them its header declares."""
    stream.seek(0)
    head = stream.read(36)
    if len(head) < 36:
        return None
    for name, length in _wav_chunks(stream):
        if name == b"data":
            if head[12:16] == b"ds64":  # RF64 keeps a 64-bit length here.
                return stream.tell(), struct.unpack("<Q", head[28:36])[0]
            return stream.tell(), 0 if length == 0xFFFF_FFFF else length
    return None


def read_chunk(stream: BinaryIO, wanted: bytes) -> bytes | None:
    """The content of a chunk that comes before the samples."""
    stream.seek(0)
    chunks = _flac_chunks if stream.read(4) == b"fLaC" else _wav_chunks
    for name, length in chunks(stream):
        if name == wanted:
            return stream.read(min(length, _MAX_CHUNK_BYTES))
    return None


def _wav_chunks(stream: BinaryIO) -> Chunks:
    stream.seek(0)
    head, offset = stream.read(12), 12
    if head[:4] not in (b"RIFF", b"RF64") or head[8:] != b"WAVE":
        return
    for _ in range(_MAX_CHUNKS):
        stream.seek(offset)
        if len(header := stream.read(8)) < 8:
            return
        name, length = struct.unpack("<4sI", header)
        yield name, length
        if name == b"data":
            return
        offset += 8 + length + length % 2


def _flac_chunks(stream: BinaryIO) -> Chunks:
    offset = 4
    for _ in range(_MAX_CHUNKS):
        stream.seek(offset)
        if len(header := stream.read(16)) < 16:
            return
        kind, size, application, name, length = struct.unpack("<B3s4s4sI", header)
        if (kind & ~_FLAC_LAST, application) == (_FLAC_APPLICATION, b"riff"):
            yield name, length
        if kind & _FLAC_LAST:
            return
        offset += 4 + int.from_bytes(size)
