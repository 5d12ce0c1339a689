"""Cutting audio into windows in bounded memory, for ingest, `predict` and the endpoint alike."""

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
_FINGERPRINT_SAMPLES = 48


@dataclass(frozen=True)
class Window:
    """Five seconds of samples, with their start and end in seconds of the file.

    `fingerprints` are hashes of the file's original samples at each second's peak. An excerpt
    shares some of them with the file that it was cut from, wherever the cut fell.
    """

    start: float
    end: float
    samples: Samples
    silent: bool
    fingerprints: bytes
    origin: float | None = None  # `Segment.origin`, if the file's header gives times


def cut_windows(
    audio: AudioFile,
    *,
    channel: int = 1,
    start: float = 0.0,
    end: float | None = None,
    cover_end: bool = False,
    overlap: float = 0,
) -> Iterator[Window]:
    """Consecutive windows of one channel (counted from 1) between `start` and `end` seconds.

    They begin after any calibration tone, and begin anew after each pause of a duty cycle.
    A recording of 1 to 5 s is looped to one clip. A longer one's last partial clip is dropped or,
    with `cover_end`, covered by a window over the last 5 s.
    Each window shares `overlap` seconds with the next.
    """
    tone_end = 0.0
    if start < MAX_TONE_SECONDS:
        tone_end = audio.peek(channel, partial(tone_seconds, rate=audio.rate))
    longest = 0.0
    for segment, segment_end in audio.spans(max(start, tone_end), end):
        fault_count = len(audio.faults)
        blocks = audio.blocks(channel, segment.start, segment_end)
        seconds = yield from _cut(blocks, audio.rate, segment, cover_end, overlap)
        longest = max(longest, seconds)
        if len(audio.faults) > fault_count:
            break
    if longest < 1:
        if audio.faults:
            raise UnreadableFile(audio.faults[0])
        after = " after its calibration tone" if tone_end > start else ""
        raise UnusableFile(f"shorter than 1 s{after} ({longest:.2f} s)")


def _cut(
    blocks: Iterator[Samples], rate: int, segment: Segment, cover_end: bool, overlap: float
) -> Generator[Window, None, float]:
    """Yield the windows of one unbroken segment, and return its length in seconds."""
    peaks = _Peaks(rate)

    def window(first: int, last: int, samples: Samples) -> Window:
        fingerprints = peaks.between(first / RATE, last / RATE)
        start, end = segment.start + first / RATE, segment.start + last / RATE
        silent = not fingerprints
        return Window(start, end, samples, silent, b"".join(fingerprints), segment.origin)

    hop = SAMPLES - round(overlap * RATE)
    pending = previous = np.empty(0, np.float32)
    first = covered = 0  # where `pending` starts, and where `previous` ends
    for block in _resampled(map(peaks.observe, blocks), rate):
        pending = np.concatenate([pending, block])
        while len(pending) >= SAMPLES:
            previous, pending = pending[:SAMPLES], pending[hop:]
            covered = first + SAMPLES
            yield window(first, covered, previous)
            first += hop
    total = first + len(pending)
    if RATE <= total < SAMPLES:
        yield window(0, total, np.resize(pending, SAMPLES))
    elif covered and cover_end and total - covered > HOP:
        yield window(total - SAMPLES, total, np.concatenate([previous[:hop], pending])[-SAMPLES:])
    return total / RATE


def quantised(clip: Samples) -> tuple[NDArray[np.int16], np.float32]:
    """Remove a clip's mean and scale its peak to 16 bits. Returns the integers and their step.

    Sixteen bits keep the rounding error below TriFusion's floor.
    """
    centred = clip - np.float32(clip.mean(dtype=np.float64))
    step = np.float32(max(np.abs(centred).max() / 32_767, np.finfo(np.float32).tiny))
    return np.rint(centred / step).astype(np.int16), step


class _Peaks:
    """Fingerprints each second that is not constant, before resampling hides which those are."""

    def __init__(self, rate: int) -> None:
        self.rate, self.sample_count = rate, 0
        self.peaks: deque[tuple[float, bytes]] = deque()

    def observe(self, block: Samples) -> Samples:
        for first in range(0, len(block), self.rate):
            second = block[first : first + self.rate]
            peak = int(second.argmax())
            if second[peak] > second.min():
                time = (self.sample_count + first + peak) / self.rate
                self.peaks.append((time, _fingerprint(second[peak:])))
        self.sample_count += len(block)
        return block

    def between(self, start: float, end: float) -> list[bytes]:
        while self.peaks and self.peaks[0][0] < start:
            self.peaks.popleft()
        return [fingerprint for time, fingerprint in self.peaks if time < end]


def _fingerprint(samples: Samples) -> bytes:
    samples = samples[:_FINGERPRINT_SAMPLES]
    # Clicks, clipping and the last few bits of noise look alike in unrelated files.
    if len(set(samples.tolist())) < _FINGERPRINT_SAMPLES // 3:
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
