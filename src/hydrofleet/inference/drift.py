"""How far what a USV has lately heard is from what its model was trained on."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hydrofleet.bundle.metadata import Levels

RECENT_WINDOWS = 720  # an hour of audio
# The same as in k8s/monitoring/alerts.yaml.
LIMITS = {"unknown_share": 0.5, "drift": 1, "level_shift_db": 5}
_QUIET = 0.1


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
    """From training clips' band levels, the range in which the quiet of any hour should lie."""
    low, high = np.quantile(levels, (0.01, 0.5), axis=0).round(2).tolist()
    return Levels(low=low, high=high)


class DriftMonitor:
    """The last windows. Novelty ignores how loud they are, so their levels are watched too."""

    def __init__(self, usual: Levels | None) -> None:
        """Images have no levels."""
        self.usual = usual
        self.windows: deque[tuple[float, NDArray[Any] | None] | None] = deque(maxlen=RECENT_WINDOWS)

    def add(self, novelty: float, levels: NDArray[Any] | None, *, blank: bool = False) -> None:
        self.windows.append(None if blank else (novelty, levels))

    def drift(self) -> Drift:
        windows = list(self.windows)
        if not (audible := [own for own in windows if own]):
            return Drift(len(windows), float(bool(windows)), 0, 0)
        novelty, levels = map(np.array, zip(*audible, strict=True))
        shift = 0.0
        if self.usual:
            quiet = np.quantile(levels, _QUIET, axis=0)
            shift = float(np.abs(quiet - quiet.clip(self.usual.low, self.usual.high)).max())
        unknown = 1 - int((novelty <= 1).sum()) / len(windows)
        return Drift(len(windows), unknown, float(np.median(novelty)), shift)
