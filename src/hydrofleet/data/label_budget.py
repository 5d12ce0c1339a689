"""Hiding labels, to measure what a model learns from few. The budget covers validation too."""

from collections import defaultdict
from collections.abc import Iterator

from hydrofleet.config.settings import Recipe
from hydrofleet.data.dataset import UNLABELLED, Dataset
from hydrofleet.data.recording import Split
from hydrofleet.storage.formats import digest


def hide_labels(dataset: Dataset, recipe: Recipe) -> None:
    """Keep `label_ratio` of each class's training and validation labels, or `labels_per_class`.

    People label whole passages, so whole passages are hidden, except in a split by clip. Both
    splits keep every class. With one seed, a smaller budget keeps a subset of a larger budget.
    """
    training, validation = (_passages(dataset, split, recipe.seed) for split in ("train", "val"))
    for label, train in training.items():
        val, ratio = validation[label], recipe.label_ratio
        if count := recipe.labels_per_class:
            share = recipe.split.val / (1 - recipe.split.test)
            val_count = min(len(val), count - 1, max(1, round(count * share)))
            hidden = [*train[count - val_count :], *val[val_count:]]
        else:
            hidden = [*_over_budget(train, ratio), *_over_budget(val, ratio)]
        for clips in hidden:
            dataset.clips.label[clips] = UNLABELLED


def _passages(dataset: Dataset, split: Split, seed: int) -> defaultdict[int, list[list[int]]]:
    """Each class's passages as lists of clips, shuffled by only the seed and their content."""
    clips = dataset.clips
    passages = defaultdict(list)
    for clip in dataset.labelled(split).tolist():
        passages[clip if dataset.split_by == "clip" else clips.passage[clip]].append(clip)
    by_class = defaultdict(list)

    def shuffle_key(passage: list[int]) -> str:
        return digest(seed, clips.shard[passage[0]], int(clips.row[passage[0]]))

    for passage in sorted(passages.values(), key=shuffle_key):
        by_class[int(clips.label[passage[0]])].append(passage)
    return by_class


def _over_budget(passages: list[list[int]], ratio: float) -> Iterator[list[int]]:
    budget, spent = ratio * sum(map(len, passages)), 0
    for clips in passages:
        if spent and spent + len(clips) / 2 > budget:
            yield clips
        spent += len(clips)
