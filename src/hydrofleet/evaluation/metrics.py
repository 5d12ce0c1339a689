"""Scores of a classifier, with 95% intervals from a bootstrap over groups."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
RESAMPLES = 1_000
_CONFIDENCE_BINS = 15
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class LabelledScores:
    """A model's scores for some items, with their true labels and their groups."""

    scores: Floats  # (items, classes)
    labels: Ints
    groups: Ints
    unknown: NDArray[np.bool_]

    def pooled(self, units: Ints) -> Self:
        """One prediction for each unit, such as a recording: the mean of its items' scores."""
        _, first, unit = np.unique(units, return_index=True, return_inverse=True)
        sums = np.zeros((len(first), self.scores.shape[1]))
        np.add.at(sums, unit, self.scores)
        sizes = np.bincount(unit)
        unknown = np.bincount(unit, self.unknown) == sizes
        return type(self)(sums / sizes[:, None], self.labels[first], self.groups[first], unknown)

    @property
    def correct(self) -> NDArray[np.bool_]:
        return self.scores.argmax(1) == self.labels

    def confidence_bins(self) -> list[Ints]:
        """The items in bins of equal count, from the least confident to the most."""
        order = np.argsort(self.scores.max(1), kind="stable")
        return np.array_split(order, min(_CONFIDENCE_BINS, len(order)))


def score(predictions: LabelledScores, classes: list[str]) -> dict[str, Any]:
    """Accuracy, calibration error and the share of `unknown`; and precision, recall, F1 and AUPR
    for each class that occurs and on average."""
    labels, predicted = predictions.labels, predictions.scores.argmax(1)
    _, group = np.unique(predictions.groups, return_inverse=True)
    weights = _bootstrap_weights(group)
    groups, scored = weights.shape[1], np.unique(labels)
    tallies = [
        _tally(rows, group, counts, (len(classes), groups))[scored]
        for rows, counts in ((predicted, predictions.correct), (labels, 1), (predicted, 1))
    ]
    # Each is (resamples, classes).
    hits, support, positives = (weights @ tally.T for tally in tallies)
    with np.errstate(invalid="ignore"):
        by_class = {
            "precision": hits / np.maximum(positives, 1),
            "recall": hits / support,
            "f1": 2 * hits / (support + positives),
            "aupr": np.stack([_aupr(predictions, label, group, weights) for label in scored], 1),
        }
    # A resample that misses a class says nothing of that class.
    by_class = {name: np.where(support > 0, values, np.nan) for name, values in by_class.items()}
    overall = {"accuracy": hits.sum(1) / support.sum(1)}
    overall |= {f"macro_{name}": np.nanmean(values, axis=1) for name, values in by_class.items()}
    gaps = predictions.correct - predictions.scores.max(1)
    binned = [np.bincount(group[i], gaps[i], groups) for i in predictions.confidence_bins()]
    ece = np.abs(weights @ np.stack(binned, axis=1)).sum(1) / support.sum(1)
    # Resampling widens gaps on average, which would lift the interval off the estimate.
    overall["ece"] = np.append(ece[0], ece[1:] - np.median(ece[1:]) + ece[0]).clip(0, 1)
    overall["unknown"] = weights @ np.bincount(group, predictions.unknown) / support.sum(1)
    class_items, class_groups = support[0].astype(int).tolist(), (tallies[1] > 0).sum(1).tolist()
    confusion = _tally(labels, predicted, 1, (len(classes), len(classes)))
    return {
        **_estimates(overall, items=len(group), groups=groups),
        "classes": {
            classes[label]: _estimates(
                {name: values[:, column] for name, values in by_class.items()},
                items=class_items[column],
                groups=class_groups[column],
            )
            for column, label in enumerate(scored)
        },
        "confusion": confusion.toarray().astype(int).tolist(),
    }


def paired_interval(differences: Floats, groups: Ints, significance: float) -> tuple[float, float]:
    """Lower and upper bounds on the mean of `differences`, each one-sided at `significance`."""
    _, group = np.unique(groups, return_inverse=True)
    weights = _bootstrap_weights(group)[1:]
    means = weights @ np.bincount(group, differences) / (weights @ np.bincount(group))
    low, high = np.quantile(means, (significance, 1 - significance)).tolist()
    return low, high


def _bootstrap_weights(group: Ints) -> Floats:
    """How often each group counts: once in row 0, and as drawn with replacement in the rest."""
    groups, generator = int(group.max()) + 1, np.random.default_rng(0)
    weights = np.ones((1 + RESAMPLES, groups), order="F")
    for row in weights[1:]:
        row[:] = np.bincount(generator.integers(groups, size=groups), minlength=groups)
    return weights


def _tally(rows: Ints, columns: Ints, counts: Any, shape: tuple[int, int]) -> csr_array:
    return csr_array((counts * np.ones(len(rows)), (rows, columns)), shape)


def _aupr(predictions: LabelledScores, label: int, group: Ints, weights: Floats) -> Floats:
    """Average precision for `label`, as scikit-learn defines it, under each row of `weights`."""
    scores, positive = -predictions.scores[:, label], predictions.labels == label
    # Only thresholds that add a true positive count.
    thresholds = np.unique(scores[positive])
    level, shape = thresholds.searchsorted(scores), (len(thresholds) + 1, weights.shape[1])
    tallies = [_tally(level, group, counts, shape)[:-1] for counts in (positive, 1)]
    results = []
    for rows in np.array_split(weights, 1 + len(weights) * len(thresholds) // _CELLS_AT_ONCE):
        hits, positives = (tally @ rows.T for tally in tallies)
        precision = hits.cumsum(0) / np.maximum(positives.cumsum(0), 1)
        results.append((hits * precision).sum(0) / hits.sum(0))
    return np.concatenate(results)


def _estimates(samples: dict[str, Floats], *, items: int, groups: int) -> dict[str, Any]:
    """Each array in `samples` holds an estimate, followed by its bootstrap resamples."""
    # Groups that are all correct resample to 100% every time, so no bound may claim more than
    # the Clopper-Pearson bound for a perfect score.
    perfect_bound = 0.025 ** (1 / groups)
    intervals = {}
    for name, resampled in samples.items():
        low, high = np.nanquantile(resampled[1:], (0.025, 0.975)).tolist()
        intervals[name] = [min(low, perfect_bound), max(high, 1 - perfect_bound)]
    values = {name: float(resampled[0]) for name, resampled in samples.items()}
    return {**values, "intervals": intervals, "items": items, "groups": groups}
