"""Selecting segments to review: the most informative, or the most like an example recording."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.nn.functional import normalize

from hydrofleet.data.dataset import UNLABELLED, Indices
from hydrofleet.data.labels.reviews import ExcerptSource
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.features import Extractor
from hydrofleet.features.profile import PARTS
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.windowing import cut_windows
from hydrofleet.models.scalers import ColumnScaler
from hydrofleet.models.sums import group_means
from hydrofleet.review.acquisition import choose
from hydrofleet.review.pool import Mask, Pool
from hydrofleet.storage.locations import Location, is_file

_MAX_OPEN_CLIPS, _MAX_LABELLED_CLIPS = 20_000, 5_000
_MAX_EXAMPLE_CLIPS = 120


@dataclass(frozen=True)
class Pick:
    sources: list[ExcerptSource]  # every recording of the segment; the first is written as audio
    details: dict[str, Any]  # columns of the command's output
    status: str  # "open" if it may be labelled, else why not


def most_informative(pool: Pool, count: int, seed: int) -> list[Pick]:
    labelled = pool.whole_segments(~pool.held_out & (pool.data.clips.label != UNLABELLED))
    if not pool.open_clips.any():
        raise UserError(
            "Nothing is left to review: every segment is labelled, held out for scoring, or in an "
            "earlier round. Add unlabelled recordings."
        )
    generator = np.random.default_rng(seed)
    open_sample = _sample(pool, pool.open_clips, _MAX_OPEN_CLIPS, generator)
    labelled_sample = _sample(pool, labelled, _MAX_LABELLED_CLIPS, generator)
    predictions, numbers = pool.infer(np.concatenate([open_sample, labelled_sample]))
    is_open = torch.from_numpy(np.isin(numbers, pool.segment[pool.open_clips]))
    picks = []
    for index in choose(predictions, open_=is_open, labelled=~is_open, count=count):
        details = {
            "guess": pool.bundle.metadata.classes[int(predictions.scores[index].argmax())],
            "uncertainty": round(float(predictions.uncertainty[index]), 3),
            "dispute": round(float(predictions.disagreement[index]), 3),
        }
        views = pool.views(numbers[index])
        # The longest view goes first. A tie goes to the view whose tonals stand out most.
        views.sort(key=lambda view: (-len(view[1]), -_tonality(pool, view[1])))
        picks.append(Pick(pool.align(views), details, "open"))
    return picks


def most_similar(pool: Pool, example: Location, count: int) -> list[Pick]:
    """Compare profiles, which hold a ship's tonals and modulation and need no network."""
    table, all_clips = pool.data.clips, np.arange(len(pool.segment))
    query = _example_profiles(example, pool)
    pool.features.fill(all_clips, pool.device)
    profiles, scaler = pool.features.profiles(all_clips), ColumnScaler(list(PARTS.values()))
    scaler.fit(profiles)
    keys = np.stack([pool.segment, table.recording], 1)
    pairs, pair = np.unique(keys, axis=0, return_inverse=True)
    means = group_means(scaler(profiles), torch.from_numpy(pair))
    similarity = normalize(means) @ normalize(scaler(query).mean(0), dim=0)
    order = similarity.argsort(descending=True, stable=True).numpy()
    # Each segment is ranked by its most similar recording.
    best = order[np.sort(np.unique(pairs[order, 0], return_index=True)[1])[:count]]
    picks = []
    for index in best:
        segment, recording = pairs[index]
        views = pool.views(segment)
        views.sort(key=lambda view: table.recording[view[1][0]] != recording)
        details = {"likeness": round(float(similarity[index]), 3)}
        picks.append(Pick(pool.align(views), details, _status(pool, views[0][1][0])))
    return picks


def _sample(pool: Pool, clips: Mask, limit: int, generator: np.random.Generator) -> Indices:
    """Draw about `limit` of `clips`, in whole segments."""
    numbers = generator.permutation(np.unique(pool.segment[clips]))
    chosen = numbers[: max(1, len(numbers) * limit // max(1, int(clips.sum())))]
    return np.flatnonzero(np.isin(pool.segment, chosen))


def _tonality(pool: Pool, clips: Indices) -> float:
    return float(pool.features.profiles(clips).split(list(PARTS.values()), dim=1)[1].mean())


def _status(pool: Pool, clip: int) -> str:
    if pool.open_clips[clip]:
        return "open"
    if (label := pool.data.clips.label[clip]) != UNLABELLED:
        return f"labelled {pool.data.classes[label]}"
    return "held out" if pool.held_out[clip] else "in an earlier round"


def _example_profiles(example: Location, pool: Pool) -> torch.Tensor:
    if not is_file(example):
        raise UserError(f"{example} is not a file. Give --like a recording.")
    metadata = pool.bundle.metadata
    try:
        with example.open("rb") as stream, open_audio(stream) as sound:
            windows = cut_windows(sound, channel=metadata.channel)
            audible = (window.samples for window in windows if not window.silent)
            clips = list(islice(audible, _MAX_EXAMPLE_CLIPS + 1))
    except (UnusableFile, OSError) as error:
        raise UserError(f"{example}: {error}.") from None
    if not 0 < len(clips) <= _MAX_EXAMPLE_CLIPS:
        raise UserError(f"{example} is silent, or over 10 minutes. Cut it to the sound you mean.")
    return Extractor(metadata.front_end)(torch.from_numpy(np.stack(clips))).profile
