"""Finding cues: traits of the files, and not of the ships in them, that predict the class.

A model learns a cue in place of the sound, and still scores well on held-out files with that cue.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hydrofleet.config.clip import RATE, SECONDS
from hydrofleet.config.settings import FrontEnd
from hydrofleet.data.traits import Traits

Value = float | str
State = Literal["removed", "weak", "strong"]
BAND_EDGES = "bandwidth", "low cut-off"
_SIGNIFICANCE = 0.05
# A balanced accuracy. For a weaker cue, the gate asks a model to beat the cue.
_STRONG_ACCURACY = 0.75
_NARROWEST_HZ = 400


@dataclass(frozen=True)
class LabelledTraits:
    traits: Traits
    label: str
    group: int


@dataclass(frozen=True)
class Cue:
    """A trait that alone separates `label` from the other classes. `accuracy` is balanced."""

    trait: str
    label: str
    accuracy: float
    state: State
    message: str


@dataclass(frozen=True)
class _Trait:
    value: Callable[[Traits], Value]
    audible: Callable[[Traits, FrontEnd], Value]  # the part of the value that reaches a model
    removal: str = ""  # how the front end removes the trait, as a format string over its settings
    advice: str = ""


def _round_down(value: float, per_octave: int) -> float:
    """Round down on a log scale, so that files that barely differ get the same value."""
    return 2 ** (math.floor(per_octave * math.log2(max(value, 1))) / per_octave)


def _top_hz(traits: Traits) -> int:
    """The top of the usable band, below where any anti-aliasing filter starts to act."""
    measured = 0.9 * traits.high_hz if traits.high_hz < 0.45 * RATE else math.inf
    return int(_round_down(min(0.4 * traits.rate, measured, RATE / 2), 6))


def _bottom_hz(traits: Traits) -> int:
    return round(traits.low_hz)


_SAME_RECORDERS = "Add recordings of each class from the same recorders"
_TRAITS = {
    # Resampling leaves only a bandwidth, which is the next trait.
    "sample rate": _Trait(
        lambda traits: traits.rate, lambda *_: 0, "all are resampled to one rate"
    ),
    "bandwidth": _Trait(
        _top_hz,
        lambda traits, front_end: min(_top_hz(traits), front_end.max_hz or RATE),
        "it hears only up to {max_hz:,} Hz",
        _SAME_RECORDERS,
    ),
    "low cut-off": _Trait(
        _bottom_hz,
        lambda traits, front_end: max(_bottom_hz(traits), front_end.min_hz or 0),
        "it hears only from {min_hz:,} Hz up",
        _SAME_RECORDERS,
    ),
    "codec": _Trait(
        lambda traits: traits.codec,
        lambda traits, _: traits.codec,
        advice="Use the uncompressed originals, or compress every class alike",
    ),
    "level": _Trait(
        lambda traits: traits.level_db // 3, lambda *_: 0, "each clip is scaled to one level"
    ),
    "length": _Trait(
        lambda traits: _round_down(traits.seconds, 2),
        # A short recording is looped or padded to one clip, which a model can detect.
        lambda traits, _: min(round(traits.seconds), SECONDS),
        f"all are cut into clips of {SECONDS} s",
        f"Label at least {SECONDS} s of sound at a time in every class",
    ),
}


def within_common_band(examples: Sequence[LabelledTraits], front_end: FrontEnd) -> FrontEnd:
    """Limit `front_end` to the widest band in which the files' bands do not predict the class.

    A limit that is already set stays.
    """

    def find_limit(edge: Callable[[Traits], int], sign: int) -> int | None:
        """`sign` is 1 for the upper edge of the band and -1 for the lower edge."""

        def accuracy(limit: float) -> float:
            return _best_rule(examples, lambda traits: min(sign * edge(traits), limit))[0]

        if accuracy(math.inf) < _STRONG_ACCURACY:
            return None
        limits = sorted({sign * edge(example.traits) for example in examples}, reverse=True)
        return sign * next(limit for limit in limits if not accuracy(limit))

    low = front_end.min_hz or find_limit(_bottom_hz, -1)
    high = front_end.max_hz or find_limit(_top_hz, 1)
    if (high or RATE) - (low or 0) < _NARROWEST_HZ:
        return front_end
    return front_end.model_copy(update={"min_hz": low, "max_hz": high})


def find_cues(examples: Sequence[LabelledTraits], front_end: FrontEnd) -> list[Cue]:
    return [cue for name in _TRAITS if (cue := _find_cue(examples, name, front_end))]


def strata(
    recordings: Sequence[Traits | None], cues: Sequence[Cue], front_end: FrontEnd
) -> list[int]:
    """Number the recordings, giving equal numbers where the cues that reach a model are equal."""
    audible = [_TRAITS[cue.trait].audible for cue in cues if cue.state != "removed"]
    numbers: dict[tuple[Value, ...], int] = {}
    keys = (tuple(part(traits, front_end) for part in audible if traits) for traits in recordings)
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _find_cue(examples: Sequence[LabelledTraits], name: str, front_end: FrontEnd) -> Cue | None:
    trait = _TRAITS[name]

    def cue(accuracy: float, label: str, state: State, remedy: str) -> Cue:
        finding = f"The {name} alone tells {label} from the rest, with {accuracy:.0%} accuracy."
        return Cue(name, label, accuracy, state, f"{finding} {remedy}.")

    accuracy, label = _best_rule(examples, lambda traits: trait.audible(traits, front_end))
    if accuracy >= _STRONG_ACCURACY:
        return cue(accuracy, label, "strong", trait.advice)
    if accuracy:
        return cue(accuracy, label, "weak", "The gate asks a model to do better than that")
    accuracy, label = _best_rule(examples, trait.value)
    if accuracy < _STRONG_ACCURACY:
        return None
    removal = trait.removal.format(**front_end.model_dump())
    return cue(accuracy, label, "removed", f"The model cannot use that, as {removal}")


def _best_rule(
    examples: Sequence[LabelledTraits], value: Callable[[Traits], Value]
) -> tuple[float, str]:
    """The balanced accuracy of the best rule for one class against the rest, and that class.

    A rule is a threshold on a number, or a match with one name. Each group is one observation. The
    accuracy is 0 if chance could explain it, by the two-sample Kolmogorov-Smirnov bound.
    """
    by_group = defaultdict(list)
    for example in examples:
        by_group[example.label, example.group].append(value(example.traits))
    labels = np.array([label for label, _ in by_group])
    values = np.array([median_low(group_values) for group_values in by_group.values()])
    classes, best = sorted(set(labels.tolist())), (0.0, "")
    for label in classes if len(classes) > 1 else ():
        in_class = labels == label
        gap = _largest_gap(values, in_class)
        p_value = 2 * math.exp(-2 * gap**2 * in_class.sum() * (~in_class).mean())
        # The gate can pass on fewer groups than the bound needs, so a perfect rule always counts.
        perfect = math.isclose(gap, 1) and min(in_class.sum(), (~in_class).sum()) > 1
        if perfect or p_value * len(classes) < _SIGNIFICANCE:
            best = max(best, ((1 + gap) / 2, label))
    return best


def _largest_gap(values: NDArray[np.generic], in_class: NDArray[np.bool_]) -> float:
    """The most by which a rule's true positive rate and false positive rate can differ."""
    weights = np.where(in_class, 1 / in_class.sum(), -1 / (~in_class).sum())
    gaps = np.bincount(np.unique(values, return_inverse=True)[1], weights)
    return float(np.abs(gaps if values.dtype.kind == "U" else gaps.cumsum()).max())
