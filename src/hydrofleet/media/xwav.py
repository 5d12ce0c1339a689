"""The `harp` chunk of an XWAV file, which says when each duty cycle was recorded.

The layout is that of `rdxwavhd.m` in Scripps's Triton, where each entry is called a raw file.
"""

import struct
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hydrofleet.errors import UnreadableFile

_COUNT_OFFSET, _HEADER_BYTES = 36, 56
_RAW_FILE = struct.Struct("<6BH4xI4xI8x")  # date and time, milliseconds, bytes of audio, rate
_JITTER_SECONDS = 0.5


class Segment(NamedTuple):
    """Audio recorded without a pause, from `start` seconds of its file to the next segment."""

    start: float
    origin: float | None  # Add this to seconds of the file to get seconds since 1970 UTC.


def read_harp(chunk: bytes, channels: int, sample_bytes: int) -> tuple[int, list[Segment]]:
    """The sample rate, which the WAV header may misstate, and the segments."""
    # Version 2 adds a float for each channel. Some writers give the version as a character.
    extra = 4 * channels if chunk[:1] in (b"\x02", b"2") else 0
    segments: list[Segment] = []
    start, rate = 0.0, 0
    try:
        (count,) = struct.unpack_from("<H", chunk, _COUNT_OFFSET)
        for number in range(count):
            offset = _HEADER_BYTES + extra + number * (_RAW_FILE.size + extra)
            fields = _RAW_FILE.unpack_from(chunk, offset)
            year, month, day, hour, minute, second, ms, size, hertz = fields
            if not size:
                continue
            rate = rate or hertz
            time = datetime(2000 + year, month, day, hour, minute, tzinfo=UTC)
            origin = (time + timedelta(seconds=second, milliseconds=ms)).timestamp() - start
            if not segments or abs(origin - (segments[-1].origin or 0)) > _JITTER_SECONDS:
                segments.append(Segment(start, origin))
            start += size / (channels * sample_bytes * rate)
    except (struct.error, ValueError, ZeroDivisionError):
        segments = []
    if not segments:
        raise UnreadableFile("its harp chunk is damaged, so its times and pauses are not known")
    return rate, segments
