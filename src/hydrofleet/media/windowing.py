"""Sounds to clips, in bounded memory. Ingest, `predict` and the endpoint all cut audio here."""

import hashlib
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import soxr
from numpy.typing import NDArray

from hydrofleet.config.clip import HOP, RATE, SAMPLES
from hydrofleet.errors import UnreadableFile, UnusableFile
from hydrofleet.media.audio_file import AudioFile, Samples
from hydrofleet.media.calibration_tone import MAX_TONE_SECONDS, tone_seconds
from hydrofleet.media.xwav import Segment

FINGERPRINT_BYTES = 8
_MARK_SAMPLES = 48


@dataclass(frozen=True)
class Window:
    """One clip and the seconds of its recording that it stands for.

    `marks` are hashes of the file's own samples at each second's peak. An excerpt shares some
    with the file that it was cut from, wherever the cut fell.
    """

    start: float
    end: float
    samples: Samples
    silent: bool
    fingerprints: bytes
    origin: float | None = None  # its segment's, where the file's header gives times


def cut_windows(
    sound: AudioFile,
    *,
    channel: int = 1,
    start: float = 0.0,
    end: float | None = None,
    cover_end: bool = False,
    overlap: float = 0,
) -> Iterator[Window]:
    """Consecutive clips of one channel (counted from 1) between `start` and `end` seconds.

    They begin after any calibration tone, and begin anew after each pause of a duty cycle.
    A recording of 1 to 5 s is looped to one clip. A longer one's last partial clip is dropped or,
    with `cover_end`, covered by a window over the last 5 s.
    Each shares `overlap` seconds with the next.
    """
    tone = 0.0
    if start < MAX_TONE_SECONDS:
        tone = sound.peek(channel, partial(tone_seconds, rate=sound.rate))
    longest = 0.0
    for segment, until in sound.spans(max(start, tone), end):
        faults = len(sound.faults)
        blocks = sound.blocks(channel, segment.start, until)
        longest = max(longest, (yield from _cut(blocks, sound.rate, segment, cover_end, overlap)))
        if len(sound.faults) > faults:
            break
    if longest < 1:
        if sound.faults:
            raise UnreadableFile(sound.faults[0])
        after = " after its calibration tone" * (tone > start)
        raise UnusableFile(f"shorter than 1 s{after} ({longest:.2f} s)")


def _cut(
    blocks: Iterator[Samples], rate: int, segment: Segment, cover_end: bool, overlap: float
) -> Generator[Window, None, float]:
    """The windows of unbroken audio. Returns its seconds."""
    peaks = _Peaks(rate)

    def window(first: int, last: int, samples: Samples) -> Window:
        marks = peaks.between(first / RATE, last / RATE)
        start, end = segment.start + first / RATE, segment.start + last / RATE
        return Window(start, end, samples, not marks, b"".join(marks), segment.origin)

    hop = SAMPLES - round(overlap * RATE)
    pending = previous = np.empty(0, np.float32)
    first = covered = 0  # where `pending` starts, and where `previous` ends
    for block in _resampled(map(peaks.note, blocks), rate):
        pending = np.concatenate([pending, block])
        while len(pending) >= SAMPLES:
            previous, pending, covered = pending[:SAMPLES], pending[hop:], first + SAMPLES
            yield window(first, covered, previous)
            first += hop
    total = first + len(pending)
    if RATE <= total < SAMPLES:
        yield window(0, total, np.resize(pending, SAMPLES))
    elif covered and cover_end and total - covered > HOP:
        yield window(total - SAMPLES, total, np.concatenate([previous[:hop], pending])[-SAMPLES:])
    return total / RATE


def quantised(clip: Samples) -> tuple[NDArray[np.int16], np.float32]:
    """A clip less its mean, as counts of a step that suits its own peak.

    Sixteen bits keep the rounding below TriFusion's floor.
    """
    centred = clip - np.float32(clip.mean(dtype=np.float64))
    step = np.float32(max(np.abs(centred).max() / 32_767, np.finfo(np.float32).tiny))
    return np.rint(centred / step).astype(np.int16), step


class _Peaks:
    """The peak of every second that is not constant. Resampling would hide which those are."""

    def __init__(self, rate: int) -> None:
        self.rate, self.seen = rate, 0
        self.found: deque[tuple[float, bytes]] = deque()

    def note(self, block: Samples) -> Samples:
        for first in range(0, len(block), self.rate):
            second = block[first : first + self.rate]
            peak = int(second.argmax())
            if second[peak] > second.min():
                self.found.append(((self.seen + first + peak) / self.rate, _mark(second[peak:])))
        self.seen += len(block)
        return block

    def between(self, start: float, end: float) -> list[bytes]:
        while self.found and self.found[0][0] < start:
            self.found.popleft()
        return [mark for time, mark in self.found if time < end]


def _mark(samples: Samples) -> bytes:
    samples = samples[:_MARK_SAMPLES]
    # Clicks, clipping and the last few bits of noise look alike in unrelated files.
    if len(set(samples.tolist())) < _MARK_SAMPLES // 3:
        return b""
    return hashlib.blake2b(samples.tobytes(), digest_size=FINGERPRINT_BYTES).digest()


def _resampled(blocks: Iterator[Samples], rate: int) -> Iterator[Samples]:
    resampler = soxr.ResampleStream(rate, RATE, 1)
    offset = None
    for block in blocks:
        # To the resampler a DC offset is a step, which would ring at both ends of the recording.
        if offset is None:
            offset = np.float32(block.mean(dtype=np.float64))
        yield resampler.resample_chunk(block - offset)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
