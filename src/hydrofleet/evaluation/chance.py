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


def against_chance(answers: LabelledScores, strata: Ints | None = None) -> ChanceTest:
    """How often the groups' labels, shuffled, match the model's answers as well as the true ones.

    Clips of one vessel are alike, so shuffling clips would pass a model that had learned nothing.
    Labels are shuffled within each of the answers' `strata`, so that knowing those is no skill.
    """
    classes = answers.scores.shape[1]
    guesses = answers.scores.argmax(1)
    taken: Counter[int] = Counter()
    labels, shares, layers = [], [], []
    order = np.argsort(answers.groups, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(answers.groups[order])) + 1):
        # A group with several classes stands for the one that has the fewest groups so far.
        label = min(np.unique(answers.labels[own]).tolist(), key=taken.__getitem__)
        taken[label] += 1
        counts = np.bincount(guesses[own][answers.labels[own] == label], minlength=classes)
        labels.append(label)
        shares.append(counts / counts.sum())
        layers.append(0 if strata is None else strata[own][answers.labels[own] == label][0])
    credit = np.array(shares) / [len(taken) * max(taken[label], 1) for label in range(classes)]
    rows = np.arange(len(labels))
    observed = credit[rows, labels].sum()
    rng, shuffled = np.random.default_rng(0), np.zeros(PERMUTATIONS)
    for layer in set(layers):
        members = np.flatnonzero(np.equal(layers, layer))
        theirs = np.take(labels, members)
        shuffled += [credit[members, rng.permutation(theirs)].sum() for _ in range(PERMUTATIONS)]
    as_good = (shuffled >= observed - 1e-9).sum()
    cells, sizes = Counter(zip(layers, labels, strict=True)).values(), Counter(layers).values()
    lowest = math.prod(map(math.factorial, cells)) / math.prod(map(math.factorial, sizes))
    p_value = max((1 + int(as_good)) / (1 + PERMUTATIONS), lowest)
    return ChanceTest(len(labels), float(observed), p_value, lowest)
