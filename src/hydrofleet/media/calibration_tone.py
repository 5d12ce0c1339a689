"""Finding the calibration tone that a recorder plays into the start of a file.

A ship has strong spectral lines too. A calibration tone differs in that it dominates the spectrum,
holds its pitch and level as only electronics can, and then stops abruptly while the sea goes on.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hydrofleet.media.audio_file import Samples

MAX_TONE_SECONDS = 120
_FRAME_SECONDS = 0.05
_PAUSE_FRAMES = 20  # the longest pause before a tone, or between its beeps or steps
_MIN_STEADY_FRAMES = 8
_LOWEST_HZ = 150  # below this, rumble is as narrow as a line
_LINE_BINS, _MAX_BINS = 5, 40
_PURE_SHARE = 0.98  # of a frame's power, which a tone and its harmonics must have
# Pistonphones and recorders' calibrators use these frequencies, where half the power is enough.
_STANDARD_HZ, _STANDARD_SHARE, _STANDARD_TOLERANCE = (250, 1_000), 0.5, 0.01
_STEADY_HZ, _STEADY_DB, _STEADY_SHARE = 1, 0.5, 0.5
_FADE_DB, _STOP_DB, _MUTED_DB = 3, 15, 10

Spectrum = NDArray[np.float64]


class _Line(NamedTuple):
    bins: NDArray[np.intp]
    hertz: float
    level: float


def tone_seconds(blocks: Iterable[Samples], rate: int) -> float:
    """The second at which an opening tone ends. If there is none, 0, after reading about 1 s."""
    size = round(_FRAME_SECONDS * rate)
    hertz = np.fft.rfftfreq(size, 1 / rate)
    audible = hertz >= _LOWEST_HZ
    after: list[Spectrum] = []  # the frames since the last steady one
    steady: list[_Line] = []  # the line of each steady frame
    previous = None
    tonal_frames = end = 0
    for number, spectrum in enumerate(_spectra(blocks, size), 1):
        line = _dominant_line(spectrum[audible], hertz[audible])
        if line and previous and _is_steady(previous, line):
            steady.append(line)
            end, after = number, []
        else:
            after.append(spectrum[audible])
        previous = line
        tonal_frames += bool(line)
        if end * _FRAME_SECONDS > MAX_TONE_SECONDS:
            return 0
        if len(after) == _PAUSE_FRAMES:
            break
    min_steady = max(_MIN_STEADY_FRAMES, _STEADY_SHARE * tonal_frames)
    if not after or len(steady) < min_steady or _fades(steady):
        return 0
    frames = _frames_to_stop(steady[-1], np.array(after))
    return 0 if frames is None else round((end + frames) * size / rate, 2)


def _spectra(blocks: Iterable[Samples], size: int) -> Iterator[Spectrum]:
    pending, taper = np.empty(0, np.float32), np.hanning(size)
    for block in blocks:
        pending = np.concatenate([pending, block])
        while len(pending) >= size:
            frame, pending = pending[:size].astype(np.float64), pending[size:]
            yield np.abs(np.fft.rfft((frame - frame.mean()) * taper)) ** 2


def _dominant_line(power: Spectrum, hertz: NDArray[Any]) -> _Line | None:
    """The strongest spectral line, if it and its harmonics dominate the frame."""
    peak, total = int(power.argmax()), power.sum()
    if not total:
        return None
    bins = np.arange(peak - _LINE_BINS // 2, peak + _LINE_BINS // 2 + 1).clip(0, len(power) - 1)
    pitch = float(np.average(hertz[bins], weights=power[bins]))
    if any(abs(pitch / standard - 1) < _STANDARD_TOLERANCE for standard in _STANDARD_HZ):
        dominates = power[bins].sum() > _STANDARD_SHARE * total
    else:
        count = min(max(len(power) // 10, _LINE_BINS), _MAX_BINS)
        dominates = np.partition(power, -count)[-count:].sum() > _PURE_SHARE * total
    return _Line(bins, pitch, _db(power[bins].sum())) if dominates else None


def _is_steady(last: _Line, line: _Line) -> bool:
    return abs(last.hertz - line.hertz) < _STEADY_HZ and abs(last.level - line.level) < _STEADY_DB


def _fades(steady: list[_Line]) -> bool:
    last = steady[-1]
    return any(line.level > last.level + _FADE_DB for line in steady if line.bins[-1] in last.bins)


def _frames_to_stop(tone: _Line, after: Spectrum) -> int | None:
    """The number of frames `after` the tone until only the sea is left. None if it never is."""
    stopped = _db(after[:, tone.bins].sum(1)) < tone.level - _STOP_DB
    loudness = np.median(after[len(after) // 2 :].sum(1))
    if stopped.mean() <= 0.5 or not loudness:
        return None
    # A recorder may stay muted after its last beep.
    sea = stopped & (_db(after.sum(1)) > _db(loudness) - _MUTED_DB)
    return int(sea.argmax()) + 1  # one more, as the taper hides a frame's edges


def _db(power: Any) -> Any:
    return 10 * np.log10(power + 1e-30)
