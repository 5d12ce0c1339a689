"""What a recording has from its recorder and its file, and not from the ship."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hydrofleet.clip import RATE
from hydrofleet.sound import Samples, Sound

_FRAME = 512
_CLIFF_DB = 30
_WINDOW = np.blackman(_FRAME).astype(np.float32)
_WINDOW /= np.linalg.norm(_WINDOW)  # so that white noise has its own power in each bin
# The bits of each lossless encoding. With more than 16, rounding is never heard.
_LOSSLESS = {"PCM_16": 16, "ALAC_16": 16} | dict.fromkeys(
    ("PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAC_20", "ALAC_24", "ALAC_32"), math.inf
)
_ABOVE_ROUNDING_DB = 6  # which allows for dither


@dataclass(frozen=True)
class Traits:
    rate: int
    bandwidth: float  # in Hz
    codec: str  # libsndfile's name for it, or "lossless"
    level_db: float  # of full scale
    seconds: float

    @classmethod
    def measure(cls, sound: Sound, spectra: Sequence[NDArray[np.float32]], seconds: float) -> Self:
        """From the `spectrum` of some of its clips."""
        subtype, rate = sound.file.subtype, sound.rate
        # Resampling spreads the rounding's power, a twelfth of a step squared, over another band.
        rounding = 4 ** (1 - _LOSSLESS.get(subtype, math.inf)) / 12 * RATE / rate
        floor = 10 * math.log10(rounding + 1e-30) + _ABOVE_ROUNDING_DB
        widths = [min(rate / 2, _cliff_hz(each), _highest_hz(each, floor)) for each in spectra]
        levels = [10 * np.log10(np.mean(10 ** (each / 10))) for each in spectra]
        codec = "lossless" if subtype in _LOSSLESS else subtype
        return cls(rate, float(np.median(widths)), codec, float(np.median(levels)), seconds)


def spectrum(clip: Samples) -> NDArray[np.float32]:
    """The clip's mean power at each frequency, in dB."""
    frames = (clip - clip.mean())[: len(clip) // _FRAME * _FRAME].reshape(-1, _FRAME)
    return 10 * np.log10(np.mean(np.abs(np.fft.rfft(frames * _WINDOW)) ** 2, axis=0) + 1e-30)


def _cliff_hz(level: NDArray[np.float32]) -> float:
    """Where a spectrum falls off a cliff and stays down, as after resampling."""
    loudest_above = np.maximum.accumulate(level[::-1])[::-1]
    # A cliff must have a broad shelf before it, or a lone tone would count as one.
    shelves = np.sort(np.lib.stride_tricks.sliding_window_view(level, 12), axis=1)[:, 2]
    edges = np.arange(12, int(len(level) / 1.25) - 2)
    cliffs = edges[shelves[edges - 12] - loudest_above[(1.25 * edges).astype(int) + 2] > _CLIFF_DB]
    return _highest_hz(level, shelves[cliffs[0] - 12] - _CLIFF_DB / 2) if len(cliffs) else RATE / 2


def _highest_hz(level: NDArray[np.float32], floor_db: float) -> float:
    """Above which a spectrum stays under `floor_db`."""
    return float((np.maximum.accumulate(level[::-1]) > floor_db).sum() * RATE / _FRAME)
