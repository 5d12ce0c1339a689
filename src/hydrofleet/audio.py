"""Audio files to clips, a block at a time. Ingest, `predict` and the endpoint all read here."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from hydrofleet.clip import RATE, SAMPLES
from hydrofleet.errors import UserError
from hydrofleet.settings import HOP

SUFFIXES = {".wav", ".flac", ".ogg", ".mp3", ".aif", ".aiff", ".rf64", ".w64"}
MIN_RATE = 1_000
MAX_RATE = 1_536_000
SIMULATED = "Simulated by hydrofleet"
_BLOCK_SAMPLES = 1 << 19

Samples = NDArray[np.float32]


class UnusableAudio(UserError):
    """Audio that yields no clips. The message is the reason, without the file's name."""


@dataclass(frozen=True)
class Window:
    """One clip and the seconds of its recording that it stands for."""

    start: float
    end: float
    samples: Samples

    @property
    def silent(self) -> bool:
        return bool(self.samples.min() == self.samples.max())


def open_audio(stream: BinaryIO) -> soundfile.SoundFile:
    try:
        sound = soundfile.SoundFile(stream)
    except soundfile.LibsndfileError as error:
        raise UnusableAudio(f"not readable as audio ({error.error_string.rstrip('.')})") from None
    if not MIN_RATE <= sound.samplerate <= MAX_RATE:
        sound.close()
        raise UnusableAudio(
            f"sampled at {sound.samplerate:,} Hz, outside {MIN_RATE:,} to {MAX_RATE:,} Hz"
        )
    return sound


def windows(
    sound: soundfile.SoundFile,
    *,
    channel: int = 1,
    start: float = 0.0,
    end: float | None = None,
    cover_end: bool = False,
) -> Iterator[Window]:
    """Consecutive clips of one channel (counted from 1) between `start` and `end` seconds.

    A recording of 1 to 5 s is looped to one clip. A longer one's last partial clip is dropped or,
    with `cover_end`, covered by a window over the last 5 s.
    """
    pending = previous = np.empty(0, np.float32)
    done = 0
    for block in _resampled(sound, channel, start, end):
        pending = np.concatenate([pending, block])
        while len(pending) >= SAMPLES:
            previous, pending = pending[:SAMPLES], pending[SAMPLES:]
            yield Window(start + done / RATE, start + (done + SAMPLES) / RATE, previous)
            done += SAMPLES
    stop = start + (done + len(pending)) / RATE
    if not done:
        if len(pending) < RATE:
            raise UnusableAudio(f"shorter than 1 s ({len(pending) / RATE:.2f} s)")
        yield Window(start, stop, np.resize(pending, SAMPLES))
    elif cover_end and len(pending) > HOP:
        yield Window(stop - SAMPLES / RATE, stop, np.concatenate([previous, pending])[-SAMPLES:])


def _resampled(
    sound: soundfile.SoundFile, channel: int, start: float, end: float | None
) -> Iterator[Samples]:
    resampler = soxr.ResampleStream(sound.samplerate, RATE, 1)
    offset = None
    for block in _blocks(sound, channel, start, end):
        # To the resampler a DC offset is a step, which would ring at both ends of the recording.
        if offset is None:
            offset = np.float32(block.mean(dtype=np.float64))
        yield resampler.resample_chunk(block - offset)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def _blocks(
    sound: soundfile.SoundFile, channel: int, start: float, end: float | None
) -> Iterator[Samples]:
    if channel > sound.channels and sound.channels > 1:
        raise UnusableAudio(f"has {sound.channels} channels, and audio.channel is {channel}")
    first = round(start * sound.samplerate)
    if first and first >= sound.frames:
        raise UnusableAudio(f"ends at {sound.frames / sound.samplerate:g} s, before {start:g} s")
    left = sound.frames - first if end is None else round(end * sound.samplerate) - first
    size = min(_BLOCK_SAMPLES // sound.channels, 20 * sound.samplerate)
    try:
        if first:
            sound.seek(first)
        while left > 0 and len(frames := sound.read(min(size, left), "float32", always_2d=True)):
            block = frames[:, min(channel, sound.channels) - 1]
            if not np.isfinite(block).all():
                raise UnusableAudio("holds NaN or infinite samples")
            left -= len(block)
            yield block
    except soundfile.LibsndfileError as error:
        raise UnusableAudio(f"damaged ({error.error_string.rstrip('.')})") from None
