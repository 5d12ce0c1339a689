"""Schedules for training. `progress` runs from 0 to 1 over a stage."""

import math
from collections.abc import Sequence

_WARM_UP = 0.05
_RAMP = 0.3


def cosine_decay(progress: float) -> float:
    """The learning rate's factor, after a short warm-up that Lion's full-size steps need."""
    return min(1, 0.1 + progress / _WARM_UP) * (1 + math.cos(math.pi * progress)) / 2


def ramp_up(progress: float) -> float:
    """The distillation terms' factor, which starts near 0 while the teacher is untrained."""
    return math.exp(-5 * max(0, 1 - progress / _RAMP) ** 2)


def ema_decay(step: int, *, limit: float) -> float:
    """The decay of DART-MT's equation 12. It starts low, to forget the initial weights quickly."""
    return min(limit, step / (step + 10))


def steadiness(scores: Sequence[float]) -> float:
    """Rate the last three epochs by their mean score, less half of their range."""
    recent = scores[-3:]
    return sum(recent) / 3 - (max(recent) - min(recent)) / 2
