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
# libsndfile stops at the length that these seem to have, even if they are joined or unfinished.
_STOP_EARLY = {"MP3", "OGG", "AIFF"}
_SAMPLE_BYTES = {"PCM_S8": 1, "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}
_NO_LENGTH = "its header gives no length, as when a recorder loses power"

Samples = NDArray[np.float32]


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """If true, soundfile seeks after each read, which garbles MP3 and fails on cut FLAC."""
        return False


@dataclass
class AudioFile:
    """An open audio file. `faults` says what is wrong with it, and grows as it is read."""

    file: soundfile.SoundFile
    simulated: bool
    bytes_left: Callable[[], int]
    reopen: Callable[[], soundfile.SoundFile]
    rate: int
    segments: list[Segment] = field(default_factory=lambda: [Segment(0.0, None)])
    faults: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The length that the header gives or, where it gives none, that reading finds."""
        if self.file.frames < _UNKNOWN_FRAMES:
            return self.file.frames / self.rate
        return self.peek(1, lambda blocks: sum(map(len, blocks))) / self.rate

    def spans(self, start: float, end: float | None) -> Iterator[tuple[Segment, float | None]]:
        """The part of each segment that lies between `start` and `end` seconds, and its end."""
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

    def peek[Found](self, channel: int, look: Callable[[Iterator[Samples]], Found]) -> Found:
        """What `look` makes of the first blocks. Afterwards the file is as if it were unread."""
        faults = len(self.faults)
        found = look(self.blocks(channel, block_seconds=1))
        del self.faults[faults:]
        # Seeking back changes an MP3's samples, and fails on a FLAC that was cut short.
        self.file.close()
        self.file = self.reopen()
        return found

    def blocks(
        self,
        channel: int = 1,
        start: float = 0.0,
        end: float | None = None,
        *,
        block_seconds: int = 20,
    ) -> Iterator[Samples]:
        """One channel, counted from 1, from `start` to `end` seconds or as far as it goes."""
        file = self.file
        if channel > file.channels > 1:
            raise UnusableFile(f"has {file.channels} channels, so no channel {channel}")
        at = round(start * self.rate)
        if at and at >= file.frames:
            raise UnusableFile(f"ends at {file.frames / self.rate:g} s, before {start:g} s")
        stop = file.frames if end is None else min(file.frames, round(end * self.rate))
        # A block that hits damage is lost whole, and it is FLAC that notices damage.
        size = min(
            _BLOCK_SAMPLES // file.channels,
            (1 if file.format == "FLAC" else block_seconds) * self.rate,
        )
        try:
            if at:
                file.seek(at)
            while at < stop and len(
                frames := file.read(min(size, stop - at), "float32", always_2d=True)
            ):
                block = frames[:, min(channel, file.channels) - 1]
                if not np.isfinite(block).all():
                    raise UnusableFile("holds NaN or infinite samples")
                at += len(block)
                yield block
        except soundfile.LibsndfileError:
            self.faults.append(f"cut short or damaged at {at / self.rate:.1f} s")
        else:
            self._check_end(at, stop, end)

    def _check_end(self, at: int, stop: int, asked_seconds: float | None) -> None:
        seconds, finished = at / self.rate, at < stop or at == self.file.frames
        if finished and self.file.format in _STOP_EARLY and self.bytes_left() > _MORE_THAN_A_HEADER:
            self.faults.append(
                f"reading stops at {seconds:.1f} s, before its end; convert it to WAV"
            )
        elif self.rate < stop - at < _UNKNOWN_FRAMES // 2:
            self.faults.append(f"cut short at {seconds:.1f} s")
        elif asked_seconds is not None and asked_seconds > seconds + 1:
            self.faults.append(f"ends at {seconds:.1f} s, before the {asked_seconds:g} s asked for")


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
    sound = AudioFile(
        file, file.comment == SIMULATED, lambda: size - stream.tell(), reopen, file.samplerate
    )
    try:
        if harp is not None:
            width = _SAMPLE_BYTES.get(file.subtype, 0)
            sound.rate, sound.segments = read_harp(harp, file.channels, width)
        _check_limits(sound.rate, file.channels)
        if data:
            _mend_wav(sound, stream, *data, size)
        elif not file.frames and size > _MORE_THAN_A_HEADER:
            raise UnreadableFile(_NO_LENGTH)
        elif re.search(r"(SSND|riff) : [1-9]\d* \(should be", file.extra_info):
            sound.faults.append(f"cut short at {sound.seconds:.1f} s")
        yield sound
    finally:
        sound.file.close()


def write_wav(path: Path, samples: NDArray[Any], rate: int, subtype: str) -> None:
    """By way of memory, as libsndfile would not say that the disk is full."""
    soundfile.write(content := io.BytesIO(), samples, rate, subtype, format="WAV")
    path.write_bytes(content.getbuffer())


def _open_from(stream: BinaryIO, start: int, *layout: Any) -> soundfile.SoundFile:
    return _Sequential(_Tail(stream, start), "r", *layout)


def _check_limits(rate: int, channels: int) -> None:
    if rate < MIN_RATE:
        raise UnusableFile(f"sampled at {rate} Hz, so sensor data and not sound")
    if rate > MAX_RATE:
        raise UnusableFile(f"sampled at {rate:,} Hz; the limit is {MAX_RATE:,} Hz")
    if channels > MAX_CHANNELS:
        raise UnusableFile(f"has {channels} channels; the limit is {MAX_CHANNELS}")


def _mend_wav(sound: AudioFile, stream: BinaryIO, start: int, declared: int, size: int) -> None:
    """A recorder writes the length last, so one that loses power leaves none, or an old one."""
    file, beyond = sound.file, size - start - declared
    if beyond < 0:
        sound.faults.append(f"cut short at {sound.seconds:.1f} s")
    elif beyond > _MORE_THAN_A_HEADER and not _chunk_at(
        stream, start + declared + declared % 2, size
    ):
        if declared:
            # It may as well be an older recording that was on the metadata.
            sound.faults.append(f"{beyond:,} bytes past the end that its header gives are left out")
        elif soundfile.check_format("RAW", file.subtype):
            layout = file.samplerate, file.channels, file.subtype
            file.close()
            sound.reopen = partial(_open_from, stream, start, *layout, "LITTLE", "RAW")
            sound.file = sound.reopen()
            sound.faults.append(f"{_NO_LENGTH}; all {sound.seconds:.1f} s in it were read")
        else:
            raise UnreadableFile(_NO_LENGTH)


def _chunk_at(stream: BinaryIO, at: int, size: int) -> bool:
    position = stream.tell()
    stream.seek(at)
    name, length = struct.unpack("<4sI", stream.read(8))
    stream.seek(position)
    return name[:3] == b"ID3" or (bool(re.fullmatch(rb"[\w ]{4}", name)) and at + length <= size)


class _Tail(io.RawIOBase):
    """A stream from `start` on. It has no name, from which soundfile might guess a format."""

    def __init__(self, stream: Any, start: int) -> None:
        self.stream, self.start = stream, start
        self.seek(0)

    def readinto(self, buffer: Any) -> int:
        return self.stream.readinto(buffer)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self.stream.seek(offset + self.start * (whence == os.SEEK_SET), whence) - self.start
