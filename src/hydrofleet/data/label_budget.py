"""Hiding labels, to measure what a model learns from few. The budget covers validation too."""

from collections import defaultdict
from collections.abc import Iterator

from hydrofleet.config.settings import Recipe
from hydrofleet.data.dataset import UNLABELLED, Dataset
from hydrofleet.data.recording import Split
from hydrofleet.storage.formats import digest


def hide_labels(dataset: Dataset, recipe: Recipe) -> None:
    """Keep `label_ratio` of each class's labels on both sides, or `labels_per_class` in all.

    People label whole passages, so whole passages are hidden, except in a split by clip. Each side
    keeps at least one of each class. With one seed, a smaller budget keeps a subset of a larger's.
    """
    training, validation = (_passages(dataset, side, recipe.seed) for side in ("train", "val"))
    for label, trained in training.items():
        checked = validation[label]
        if count := recipe.labels_per_class:
            share = recipe.split.val / (1 - recipe.split.test)
            to_check = min(len(checked), count - 1, max(1, round(count * share)))
            hidden = [*trained[count - to_check :], *checked[to_check:]]
        else:
            hidden = [*_beyond(trained, recipe.label_ratio), *_beyond(checked, recipe.label_ratio)]
        for clips in hidden:
            dataset.clips.label[clips] = UNLABELLED


def _passages(dataset: Dataset, side: Split, seed: int) -> defaultdict[int, list[list[int]]]:
    """By class, each passage's clips, in an order that only the seed and their content decide."""
    clips = dataset.clips
    passages = defaultdict(list)
    for clip in dataset.labelled(side).tolist():
        passages[clip if dataset.split_by == "clip" else clips.passage[clip]].append(clip)
    by_class = defaultdict(list)
    for own in sorted(
        passages.values(), key=lambda own: digest(seed, clips.shard[own[0]], int(clips.row[own[0]]))
    ):
        by_class[int(clips.label[own[0]])].append(own)
    return by_class


def _beyond(passages: list[list[int]], ratio: float) -> Iterator[list[int]]:
    allowed, before = ratio * sum(map(len, passages)), 0
    for clips in passages:
        if before and before + len(clips) / 2 > allowed:
            yield clips
        before += len(clips)
