"""Measuring how far a USV's recent audio has drifted from its model's training data."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hydrofleet.bundle.metadata import Levels

RECENT_WINDOWS = 720  # an hour of audio
# These must match the limits in k8s/monitoring/alerts.yaml.
LIMITS = {"unknown_share": 0.5, "drift": 1, "level_shift_db": 5}
_QUIET_QUANTILE = 0.1


@dataclass(frozen=True)
class Drift:
    recent_windows: int
    unknown_share: float
    drift: float  # the median novelty
    level_shift_db: float

    @property
    def beyond_limits(self) -> bool:
        return any(getattr(self, name) > limit for name, limit in LIMITS.items())


def usual_levels(levels: NDArray[Any]) -> Levels:
    """Estimate from training clips the range in which an hour's background level should lie."""
    low, high = np.quantile(levels, (0.01, 0.5), axis=0).round(2).tolist()
    return Levels(low=low, high=high)


class DriftMonitor:
    """Tracks the novelty of recent windows, and their levels, as novelty ignores loudness."""

    def __init__(self, usual: Levels | None) -> None:
        self.usual = usual  # None for images
        self.windows: deque[tuple[float, NDArray[Any] | None] | None] = deque(maxlen=RECENT_WINDOWS)

    def add(self, novelty: float, levels: NDArray[Any] | None, *, blank: bool = False) -> None:
        self.windows.append(None if blank else (novelty, levels))

    def drift(self) -> Drift:
        windows = list(self.windows)
        if not (audible := [window for window in windows if window]):
            return Drift(len(windows), 1.0 if windows else 0.0, 0, 0)
        novelty = np.array([novelty for novelty, _ in audible])
        levels = np.array([levels for _, levels in audible])
        shift = 0.0
        if self.usual:
            quiet = np.quantile(levels, _QUIET_QUANTILE, axis=0)
            shift = float(np.abs(quiet - quiet.clip(self.usual.low, self.usual.high)).max())
        unknown = 1 - int((novelty <= 1).sum()) / len(windows)
        return Drift(len(windows), unknown, float(np.median(novelty)), shift)
