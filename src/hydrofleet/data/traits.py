"""Measuring the traits that a recording gets from its recorder and file, and not from the ship."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hydrofleet.config.clip import RATE, SECONDS
from hydrofleet.media.audio_file import AudioFile, Samples

Levels = NDArray[np.floating]
_FRAME = 2_048
_WINDOW = np.blackman(_FRAME).astype(np.float32)
_WINDOW /= np.linalg.norm(_WINDOW)  # so that each bin of white noise holds the noise's power
_HERTZ = np.fft.rfftfreq(_FRAME, 1 / RATE)
_THIRDS = RATE / 2 * 2 ** (-(np.arange(28)[::-1] + 0.5) / 3)  # the centres of third-octave bands
_CLIFF_DB, _SHELF_BINS = 30, 48
_STEEP_DB = 15  # per octave. The noise of the sea or a ship falls by about 6
_STEADY_DB = 12
# The bits of each lossless encoding. With more than 16, rounding is never heard.
_LOSSLESS = {"PCM_16": 16, "ALAC_16": 16} | dict.fromkeys(
    ("PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAC_20", "ALAC_24", "ALAC_32"), math.inf
)
_ABOVE_ROUNDING_DB = 6  # a margin for dither


class ClipTraits(NamedTuple):
    low_hz: float
    high_hz: float
    level_db: float
    seconds: float  # without any padding

    @classmethod
    def measure(cls, clip: Samples, sound: AudioFile) -> Self:
        frames = clip[: len(clip) // _FRAME * _FRAME].reshape(-1, _FRAME)
        frames = frames - frames.mean(1, keepdims=True)
        level = _decibels(np.mean(np.abs(np.fft.rfft(frames * _WINDOW)) ** 2, axis=0))
        high = min(sound.rate / 2, _cliff_hz(level), _highest_hz(level, _rounding_db(sound)))
        power = np.mean(frames * frames, axis=1)
        filled = _decibels(power[power >= 1e-9 * power.max()])
        loudness = float(_decibels(power.mean()))
        # A transient, such as a whale's call, has a length and a band that no filter caused.
        if np.ptp(np.quantile(filled, (0.1, 0.9))) > _STEADY_DB:
            return cls(0, high, loudness, SECONDS)
        spans = np.interp(_THIRDS[:, None] * np.linspace(0.89, 1.12, 15), _HERTZ, level)
        thirds, above, below = np.median(spans, axis=1), _THIRDS > 800, _THIRDS < 2_000
        # A strong line has steep flanks too, so peaks of under five bands are cut off.
        for extreme in np.min, np.max:
            thirds = extreme(sliding_window_view(np.pad(thirds, 2, "edge"), 5), axis=1)
        low_pass = _knee_hz(thirds[above], _THIRDS[above]) or math.inf
        high_pass = _knee_hz(thirds[below][::-1], _THIRDS[below][::-1])
        # A filter has begun to act before its knee. A knee just under a cliff is that cliff.
        low = 1.25 * high_pass if high_pass > 100 else 0.0
        high = 0.8 * low_pass if low_pass < high / 2 else high
        return cls(low, high, loudness, SECONDS * len(filled) / len(frames))


@dataclass(frozen=True)
class Traits:
    rate: int
    low_hz: float
    high_hz: float
    codec: str  # libsndfile's name for it, or "lossless"
    level_db: float  # of full scale
    seconds: float

    @classmethod
    def of(cls, sound: AudioFile, clips: Sequence[ClipTraits], seconds: float) -> Self:
        """Summarise a recording by the medians over a sample of its clips."""
        low, high, level, filled = np.median(clips, axis=0).tolist()
        codec = "lossless" if sound.file.subtype in _LOSSLESS else sound.file.subtype
        padded = round(filled) < SECONDS
        return cls(sound.rate, low, high, codec, level, filled if padded else seconds)


def _decibels(power: Any) -> Levels:
    return 10 * np.log10(power + 1e-30)


def _rounding_db(sound: AudioFile) -> float:
    """The level under which a band holds only the noise of rounding samples to the file's bits."""
    # The noise's power is a twelfth of a squared step, and resampling changes its bandwidth.
    power = 4 ** (1 - _LOSSLESS.get(sound.file.subtype, math.inf)) / 12 * RATE / sound.rate
    return 10 * math.log10(power + 1e-30) + _ABOVE_ROUNDING_DB


def _knee_hz(thirds: Levels, centres: Levels) -> float:
    """The frequency at which the bands, in this order, start to fall as behind a filter, or 0."""
    tilted = thirds + _STEEP_DB * np.arange(len(thirds)) / 3
    fallen = np.flatnonzero(np.maximum.accumulate(tilted) - tilted > _STEEP_DB)
    return float(centres[tilted[: fallen[0]].argmax()]) if len(fallen) else 0


def _cliff_hz(level: Levels) -> float:
    """The frequency at which a spectrum drops sharply and stays low, as after resampling."""
    loudest_above = np.maximum.accumulate(level[::-1])[::-1]
    edges = np.arange(_SHELF_BINS, int(len(level) / 1.25) - 8, 4)
    # A cliff must have a broad shelf before it, or a lone tone would count as one.
    shelves = np.sort(level[edges[:, None] - np.arange(_SHELF_BINS)])[:, _SHELF_BINS // 6]
    cliffs = shelves[shelves - loudest_above[(1.25 * edges).astype(int) + 8] > _CLIFF_DB]
    return _highest_hz(level, cliffs[0] - _CLIFF_DB / 2) if len(cliffs) else RATE / 2


def _highest_hz(level: Levels, floor_db: float) -> float:
    """The frequency above which a spectrum stays under `floor_db`."""
    return float((np.maximum.accumulate(level[::-1]) > floor_db).sum() * RATE / _FRAME)
