"""Scores of a classifier, with 95% intervals from a bootstrap over groups."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
RESAMPLES = 1_000
_BINS = 15
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class LabelledScores:
    """A model's scores for some items, with their true labels and their groups."""

    scores: Floats  # (items, classes)
    labels: Ints
    groups: Ints
    unknown: NDArray[np.bool_]

    def pooled(self, units: Ints) -> Self:
        """One answer for each unit, such as a recording: the mean of its items' scores."""
        _, first, unit = np.unique(units, return_index=True, return_inverse=True)
        sums = np.zeros((len(first), self.scores.shape[1]))
        np.add.at(sums, unit, self.scores)
        sizes = np.bincount(unit)
        unknown = np.bincount(unit, self.unknown) == sizes
        return type(self)(sums / sizes[:, None], self.labels[first], self.groups[first], unknown)

    @property
    def right(self) -> NDArray[np.bool_]:
        return self.scores.argmax(1) == self.labels

    def confidence_bins(self) -> list[Ints]:
        """The items in bins of equal count, from the least sure to the surest."""
        order = np.argsort(self.scores.max(1), kind="stable")
        return np.array_split(order, min(_BINS, len(order)))


def score(answers: LabelledScores, classes: list[str]) -> dict[str, Any]:
    """Accuracy, calibration error and the share of `unknown`; and precision, recall, F1 and AUPR
    for each class that occurs and on average."""
    count = len(classes)
    _, group = np.unique(answers.groups, return_inverse=True)
    weights = _resampled_groups(group)
    groups, calls, scored = weights.shape[1], answers.scores.argmax(1), np.unique(answers.labels)
    tallies = [
        _tally(classes_of, group, counts, (count, groups))[scored]
        for classes_of, counts in ((calls, answers.right), (answers.labels, 1), (calls, 1))
    ]
    right, actual, called = (weights @ own.T for own in tallies)
    with np.errstate(invalid="ignore"):
        each = {
            "precision": right / np.maximum(called, 1),
            "recall": right / actual,
            "f1": 2 * right / (actual + called),
            "aupr": np.stack([_aupr(answers, label, group, weights) for label in scored], axis=1),
        }
    # A resample that misses a class says nothing of it.
    each = {name: np.where(actual > 0, values, np.nan) for name, values in each.items()}
    overall = {"accuracy": right.sum(1) / actual.sum(1)}
    overall |= {f"macro_{name}": np.nanmean(values, axis=1) for name, values in each.items()}
    gaps = answers.right - answers.scores.max(1)
    binned = [np.bincount(group[own], gaps[own], groups) for own in answers.confidence_bins()]
    ece = np.abs(weights @ np.stack(binned, axis=1)).sum(1) / actual.sum(1)
    # Resampling widens gaps on average, which would lift the interval off the estimate.
    overall["ece"] = np.append(ece[0], ece[1:] - np.median(ece[1:]) + ece[0]).clip(0, 1)
    overall["unknown"] = weights @ np.bincount(group, answers.unknown) / actual.sum(1)
    items, of_class = actual[0].astype(int).tolist(), (tallies[1] > 0).sum(1).tolist()
    return {
        **_estimates(overall, items=len(group), groups=groups),
        "classes": {
            classes[label]: _estimates(
                {name: values[:, column] for name, values in each.items()},
                items=items[column],
                groups=of_class[column],
            )
            for column, label in enumerate(scored)
        },
        "confusion": _tally(answers.labels, calls, 1, (count, count))
        .toarray()
        .astype(int)
        .tolist(),
    }


def paired_interval(differences: Floats, groups: Ints, significance: float) -> tuple[float, float]:
    """Bounds on the mean of items' `differences`, each of which holds at that significance."""
    _, group = np.unique(groups, return_inverse=True)
    weights = _resampled_groups(group)[1:]
    means = weights @ np.bincount(group, differences) / (weights @ np.bincount(group))
    low, high = np.quantile(means, (significance, 1 - significance)).tolist()
    return low, high


def _resampled_groups(group: Ints) -> Floats:
    """How often each group counts: once in row 0, and as drawn with replacement in the rest."""
    groups, generator = int(group.max()) + 1, np.random.default_rng(0)
    weights = np.ones((1 + RESAMPLES, groups), order="F")
    for row in weights[1:]:
        row[:] = np.bincount(generator.integers(groups, size=groups), minlength=groups)
    return weights


def _tally(rows: Ints, columns: Ints, counts: Any, shape: tuple[int, int]) -> csr_array:
    return csr_array((counts * np.ones(len(rows)), (rows, columns)), shape)


def _aupr(answers: LabelledScores, label: int, group: Ints, weights: Floats) -> Floats:
    """Average precision for `label`, as scikit-learn defines it, under each row of `weights`."""
    scores, positive = -answers.scores[:, label], answers.labels == label
    # Only thresholds at which something is found count.
    thresholds = np.unique(scores[positive])
    step, shape = thresholds.searchsorted(scores), (len(thresholds) + 1, weights.shape[1])
    steps = [_tally(step, group, own, shape)[:-1] for own in (positive, 1)]
    results = []
    for rows in np.array_split(weights, 1 + len(weights) * len(thresholds) // _CELLS_AT_ONCE):
        found, called = (own @ rows.T for own in steps)
        precision = found.cumsum(0) / np.maximum(called.cumsum(0), 1)
        results.append((found * precision).sum(0) / found.sum(0))
    return np.concatenate(results)


def _estimates(samples: dict[str, Floats], *, items: int, groups: int) -> dict[str, Any]:
    # Groups that are all right resample to 100% every time, so no bound may claim more than
    # Clopper and Pearson's does for a perfect record.
    most = 0.025 ** (1 / groups)
    intervals = {}
    for name, own in samples.items():
        low, high = np.nanquantile(own[1:], (0.025, 0.975)).tolist()
        intervals[name] = [min(low, most), max(high, 1 - most)]
    values = {name: float(own[0]) for name, own in samples.items()}
    return {**values, "intervals": intervals, "items": items, "groups": groups}
