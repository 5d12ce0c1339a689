"""Opening audio files as recorders leave them, and reading them a block at a time."""

import io
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from hydrofleet.errors import UnreadableFile, UnusableFile

_UNCOMPRESSED = {".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".au"}
SUFFIXES = _UNCOMPRESSED | {".flac", ".ogg", ".oga", ".opus", ".mp3"}
MIN_RATE = 1_000
MAX_RATE = 1_536_000
MAX_CHANNELS = 64
SIMULATED = "Simulated by hydrofleet"
_BLOCK_SAMPLES = 1 << 19
_UNKNOWN_FRAMES = 2**60
_MORE_THAN_A_HEADER = 16_384
# libsndfile stops at the length that these seem to have, even if they are joined or unfinished.
_STOP_EARLY = {"MP3", "OGG", "AIFF"}
_NO_LENGTH = "its header gives no length, as when a recorder loses power"

Samples = NDArray[np.float32]


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """If true, soundfile seeks after each read, which garbles MP3 and fails on cut FLAC."""
        return False


@dataclass
class Sound:
    """An open audio file. `faults` says what is wrong with it, and grows as it is read."""

    file: soundfile.SoundFile
    simulated: bool
    bytes_left: Callable[[], int]
    faults: list[str] = field(default_factory=list)

    @property
    def rate(self) -> int:
        return self.file.samplerate

    @property
    def seconds(self) -> float:
        """The length that the header gives or, where it gives none, that reading finds."""
        if self.file.frames < _UNKNOWN_FRAMES:
            return self.file.frames / self.rate
        return sum(map(len, self.blocks())) / self.rate

    def blocks(
        self, channel: int = 1, start: float = 0.0, end: float | None = None
    ) -> Iterator[Samples]:
        """One channel, counted from 1, from `start` to `end` seconds or as far as it goes."""
        file = self.file
        if channel > file.channels > 1:
            raise UnusableFile(f"has {file.channels} channels, and data.channel is {channel}")
        at = round(start * self.rate)
        if at and at >= file.frames:
            raise UnusableFile(f"ends at {file.frames / self.rate:g} s, before {start:g} s")
        stop = file.frames if end is None else min(file.frames, round(end * self.rate))
        # A block that hits damage is lost whole, and it is FLAC that notices damage.
        size = min(
            _BLOCK_SAMPLES // file.channels, (1 if file.format == "FLAC" else 20) * self.rate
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
def open_sound(stream: BinaryIO) -> Iterator[Sound]:
    size = stream.seek(0, os.SEEK_END)
    data = _wav_data(stream)
    stream.seek(0)
    try:
        file = _Sequential(_Tail(stream, 0))
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".") if size else "the file is empty"
        raise UnreadableFile(f"not readable as audio ({cause})") from None
    sound = Sound(file, file.comment == SIMULATED, bytes_left=lambda: size - stream.tell())
    try:
        _check_limits(file)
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


def _check_limits(file: soundfile.SoundFile) -> None:
    if file.samplerate < MIN_RATE:
        raise UnusableFile(f"sampled at {file.samplerate} Hz, so sensor data and not sound")
    if file.samplerate > MAX_RATE:
        raise UnusableFile(f"sampled at {file.samplerate:,} Hz; the limit is {MAX_RATE:,} Hz")
    if file.channels > MAX_CHANNELS:
        raise UnusableFile(f"has {file.channels} channels; the limit is {MAX_CHANNELS}")


def _wav_data(stream: BinaryIO) -> tuple[int, int] | None:
    """Where a WAV file's samples start, and how many bytes of them its header declares."""
    stream.seek(0)
    head = stream.read(36)
    if len(head) < 36 or head[:4] not in (b"RIFF", b"RF64") or head[8:12] != b"WAVE":
        return None
    at = 12
    for _ in range(256):
        stream.seek(at)
        if len(chunk := stream.read(8)) < 8:
            break
        name, length = struct.unpack("<4sI", chunk)
        if name == b"data":
            if head[12:16] == b"ds64":
                return at + 8, struct.unpack("<Q", head[28:36])[0]
            return at + 8, 0 if length == 0xFFFF_FFFF else length
        at += 8 + length + length % 2
    return None


def _mend_wav(sound: Sound, stream: BinaryIO, start: int, declared: int, size: int) -> None:
    """A recorder writes the length last, so one that loses power leaves none, or an old one."""
    file, beyond = sound.file, size - start - declared
    if beyond < 0:
        sound.faults.append(f"cut short at {sound.seconds:.1f} s")
    elif beyond > _MORE_THAN_A_HEADER and not _chunk_at(
        stream, start + declared + declared % 2, size
    ):
        if declared:
            # It may as well be an older recording that was on the card.
            sound.faults.append(f"{beyond:,} bytes past the end that its header gives are left out")
        elif soundfile.check_format("RAW", file.subtype):
            layout = file.samplerate, file.channels, file.subtype
            file.close()
            sound.file = _Sequential(_Tail(stream, start), "r", *layout, "LITTLE", "RAW")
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
