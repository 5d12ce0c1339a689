"""Opening audio files as recorders leave them, and reading them a block at a time."""

import io
import math
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from hydrofleet.errors import UnreadableFile, UnusableFile
from hydrofleet.media.riff import read_chunk, wav_data
from hydrofleet.media.xwav import Segment, read_harp

LOSSY = {"MP3", "OGG"}
MIN_RATE = 1_000
MAX_RATE = 1_536_000
MAX_CHANNELS = 64
SIMULATED = "Simulated by hydrofleet"
_BLOCK_SAMPLES = 1 << 19
_UNKNOWN_FRAMES = 2**60
_MORE_THAN_A_HEADER = 16_384
# In these formats, libsndfile stops at the apparent length of a concatenated or unfinished file.
_EARLY_STOPPING_FORMATS = {"MP3", "OGG", "AIFF"}
_SAMPLE_BYTES = {"PCM_S8": 1, "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}
_NO_LENGTH = "its header gives no length, as when a recorder loses power"

Samples = NDArray[np.float32]


class _SequentialSoundFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        """If true, soundfile seeks after each read. That garbles MP3 and breaks truncated FLAC."""
        return False


@dataclass
class AudioFile:
    """An open audio file. `faults` lists what is wrong with the file, and grows as it is read."""

    file: soundfile.SoundFile
    simulated: bool
    bytes_left: Callable[[], int]
    reopen: Callable[[], soundfile.SoundFile]
    rate: int
    segments: list[Segment] = field(default_factory=lambda: [Segment(0.0, None)])
    faults: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The length in the header. If the header has none, the file is read to measure it."""
        if self.file.frames < _UNKNOWN_FRAMES:
            return self.file.frames / self.rate
        return self.peek(1, lambda blocks: sum(map(len, blocks))) / self.rate

    def spans(self, start: float, end: float | None) -> Iterator[tuple[Segment, float | None]]:
        """Yield each segment, trimmed to between `start` and `end` seconds, with its end time."""
        # A file that was cut short lists segments that it does not have.
        limit = min(end or math.inf, self.file.frames / self.rate)
        for segment, following in pairwise(self.segments):
            if following.start >= limit:
                break
            if following.start > start:
                yield Segment(max(start, segment.start), segment.origin), following.start
        else:
            segment = self.segments[-1]
        yield Segment(max(start, segment.start), segment.origin), end

    def peek[Result](self, channel: int, inspect: Callable[[Iterator[Samples]], Result]) -> Result:
        """Apply `inspect` to the blocks from the start, then leave the file as if unread."""
        fault_count = len(self.faults)
        result = inspect(self.blocks(channel, block_seconds=1))
        del self.faults[fault_count:]
        # Seeking back changes an MP3's samples, and fails on a FLAC that was cut short.
        self.file.close()
        self.file = self.reopen()
        return result

    def blocks(
        self,
        channel: int = 1,
        start: float = 0.0,
        end: float | None = None,
        *,
        block_seconds: int = 20,
    ) -> Iterator[Samples]:
        """Yield one channel, counted from 1, from `start` to `end` seconds or to the file's end."""
        file = self.file
        if channel > file.channels > 1:
            raise UnusableFile(f"has {file.channels} channels, so no channel {channel}")
        position = round(start * self.rate)
        if position and position >= file.frames:
            raise UnusableFile(f"ends at {file.frames / self.rate:g} s, before {start:g} s")
        stop = file.frames if end is None else min(file.frames, round(end * self.rate))
        if file.format == "FLAC":  # FLAC detects damage, and the whole block is then lost.
            block_seconds = 1
        size = min(_BLOCK_SAMPLES // file.channels, block_seconds * self.rate)
        try:
            if position:
                file.seek(position)
            while position < stop:
                frames = file.read(min(size, stop - position), "float32", always_2d=True)
                if not len(frames):
                    break
                block = frames[:, min(channel, file.channels) - 1]
                if not np.isfinite(block).all():
                    raise UnusableFile("holds NaN or infinite samples")
                position += len(block)
                yield block
        except soundfile.LibsndfileError:
            self.faults.append(f"cut short or damaged at {position / self.rate:.1f} s")
        else:
            self._check_end(position, stop, end)

    def _check_end(self, position: int, stop: int, requested_end: float | None) -> None:
        seconds = position / self.rate
        finished = position < stop or position == self.file.frames
        may_stop_early = self.file.format in _EARLY_STOPPING_FORMATS
        if finished and may_stop_early and self.bytes_left() > _MORE_THAN_A_HEADER:
            self.faults.append(
                f"reading stops at {seconds:.1f} s, before its end; convert it to WAV"
            )
        elif self.rate < stop - position < _UNKNOWN_FRAMES // 2:
            self.faults.append(f"cut short at {seconds:.1f} s")
        elif requested_end is not None and requested_end > seconds + 1:
            self.faults.append(f"ends at {seconds:.1f} s, before the {requested_end:g} s asked for")


@contextmanager
def open_audio(stream: BinaryIO) -> Iterator[AudioFile]:
    size = stream.seek(0, os.SEEK_END)
    data, harp = wav_data(stream), read_chunk(stream, b"harp")
    reopen = partial(_open_from, stream, 0)
    try:
        file = reopen()
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".") if size else "the file is empty"
        raise UnreadableFile(f"not readable as audio ({cause})") from None
    audio = AudioFile(
        file, file.comment == SIMULATED, lambda: size - stream.tell(), reopen, file.samplerate
    )
    try:
        if harp is not None:
            sample_bytes = _SAMPLE_BYTES.get(file.subtype, 0)
            audio.rate, audio.segments = read_harp(harp, file.channels, sample_bytes)
        _check_limits(audio.rate, file.channels)
        if data:
            _check_wav_length(audio, stream, *data, size)
        elif not file.frames and size > _MORE_THAN_A_HEADER:
            raise UnreadableFile(_NO_LENGTH)
        elif re.search(r"(SSND|riff) : [1-9]\d* \(should be", file.extra_info):
            audio.faults.append(f"cut short at {audio.seconds:.1f} s")
        yield audio
    finally:
        audio.file.close()


def write_wav(path: Path, samples: NDArray[Any], rate: int, subtype: str) -> None:
    """Encodes in memory first, as libsndfile would not report that the disk is full."""
    soundfile.write(content := io.BytesIO(), samples, rate, subtype, format="WAV")
    path.write_bytes(content.getbuffer())


def _open_from(stream: BinaryIO, start: int, *layout: Any) -> soundfile.SoundFile:
    return _SequentialSoundFile(_OffsetStream(stream, start), "r", *layout)


def _check_limits(rate: int, channels: int) -> None:
    if rate < MIN_RATE:
        raise UnusableFile(f"sampled at {rate} Hz, so sensor data and not sound")
    if rate > MAX_RATE:
        raise UnusableFile(f"sampled at {rate:,} Hz; the limit is {MAX_RATE:,} Hz")
    if channels > MAX_CHANNELS:
        raise UnusableFile(f"has {channels} channels; the limit is {MAX_CHANNELS}")


def _check_wav_length(
    audio: AudioFile, stream: BinaryIO, start: int, declared: int, size: int
) -> None:
    """Note a wrong length in the header, and reopen a file with no length as raw samples.

    A recorder writes the length last, so a power cut leaves it missing or out of date.
    """
    file, excess = audio.file, size - start - declared
    next_chunk = start + declared + declared % 2
    if excess < 0:
        audio.faults.append(f"cut short at {audio.seconds:.1f} s")
    elif excess > _MORE_THAN_A_HEADER and not _is_chunk_at(stream, next_chunk, size):
        if declared:
            # The excess may be an older recording that was on the memory card.
            audio.faults.append(f"{excess:,} bytes past the end that its header gives are left out")
        elif soundfile.check_format("RAW", file.subtype):
            layout = file.samplerate, file.channels, file.subtype
            file.close()
            audio.reopen = partial(_open_from, stream, start, *layout, "LITTLE", "RAW")
            audio.file = audio.reopen()
            audio.faults.append(f"{_NO_LENGTH}; all {audio.seconds:.1f} s in it were read")
        else:
            raise UnreadableFile(_NO_LENGTH)


def _is_chunk_at(stream: BinaryIO, offset: int, size: int) -> bool:
    position = stream.tell()
    stream.seek(offset)
    name, length = struct.unpack("<4sI", stream.read(8))
    stream.seek(position)
    is_named = bool(re.fullmatch(rb"[\w ]{4}", name))
    return name[:3] == b"ID3" or (is_named and offset + length <= size)


class _OffsetStream(io.RawIOBase):
    """A stream from `start` on. It has no name, so that soundfile cannot guess a format."""

    def __init__(self, stream: Any, start: int) -> None:
        self.stream, self.start = stream, start
        self.seek(0)

    def readinto(self, buffer: Any) -> int:
        return self.stream.readinto(buffer)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_SET:
            offset += self.start
        return self.stream.seek(offset, whence) - self.start
