"""Whether a model beats chance: a permutation test in which each group is one observation."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from hydrofleet.evaluation.metrics import Ints, LabelledScores

PERMUTATIONS = 9_999


@dataclass(frozen=True)
class ChanceTest:
    groups: int
    balanced_accuracy: float  # over groups
    p_value: float
    lowest_p_value: float  # that even a perfect model could reach with these groups


def against_chance(predictions: LabelledScores, strata: Ints | None = None) -> ChanceTest:
    """How often the groups' labels, shuffled, match the predictions as well as the true labels do.

    Clips of one vessel are alike, so shuffling clips would pass a model that had learned nothing.
    Labels are shuffled only within each of the `strata`, so that predicting those earns nothing.
    """
    classes = predictions.scores.shape[1]
    predicted = predictions.scores.argmax(1)
    class_sizes: Counter[int] = Counter()  # in groups
    labels, shares, group_strata = [], [], []
    order = np.argsort(predictions.groups, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(predictions.groups[order])) + 1):
        # A group with several classes stands for the class that has the fewest groups so far.
        label = min(np.unique(predictions.labels[group]).tolist(), key=class_sizes.__getitem__)
        class_sizes[label] += 1
        items = group[predictions.labels[group] == label]
        labels.append(label)
        shares.append(np.bincount(predicted[items], minlength=classes) / len(items))
        group_strata.append(0 if strata is None else strata[items[0]])
    # (groups, classes): what a group adds to the balanced accuracy if it has that label.
    credit = np.array(shares) / [len(class_sizes) * max(class_sizes[n], 1) for n in range(classes)]
    observed = credit[np.arange(len(labels)), labels].sum()
    rng, shuffled = np.random.default_rng(0), np.zeros(PERMUTATIONS)
    for stratum in set(group_strata):
        members = np.flatnonzero(np.equal(group_strata, stratum))
        truth = np.take(labels, members)
        shuffled += [credit[members, rng.permutation(truth)].sum() for _ in range(PERMUTATIONS)]
    as_good = (shuffled >= observed - 1e-9).sum()
    # The lowest p-value is the share of all shuffles that leave every label unchanged.
    cells = Counter(zip(group_strata, labels, strict=True)).values()
    sizes = Counter(group_strata).values()
    lowest = math.prod(map(math.factorial, cells)) / math.prod(map(math.factorial, sizes))
    p_value = max((1 + int(as_good)) / (1 + PERMUTATIONS), lowest)
    return ChanceTest(len(labels), float(observed), p_value, lowest)
