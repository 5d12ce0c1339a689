"""Finding recordings with far less bandwidth than the rest, which a model would learn by heart."""

import numpy as np

from hydrofleet.clip import RATE
from hydrofleet.sound import Samples

_FRAME = 512
_CLIFF_DB = 30
_WINDOW = np.blackman(_FRAME).astype(np.float32)


def bandwidth(clip: Samples) -> float:
    """The hertz at which the spectrum falls off a cliff and stays down, as after resampling."""
    frames = clip[: len(clip) // _FRAME * _FRAME].reshape(-1, _FRAME)
    level = 10 * np.log10(np.mean(np.abs(np.fft.rfft(frames * _WINDOW)) ** 2, axis=0) + 1e-30)
    loudest_above = np.maximum.accumulate(level[::-1])[::-1]
    # A cliff must have a broad shelf before it, or a lone tone would count as one.
    shelves = np.sort(np.lib.stride_tricks.sliding_window_view(level, 12), axis=1)[:, 2]
    edges = np.arange(12, int(len(level) / 1.25) - 2)
    cliffs = edges[shelves[edges - 12] - loudest_above[(1.25 * edges).astype(int) + 2] > _CLIFF_DB]
    if not len(cliffs):
        return RATE / 2
    halfway_down = shelves[cliffs[0] - 12] - _CLIFF_DB / 2
    return float((loudest_above > halfway_down).sum() * RATE / _FRAME)
