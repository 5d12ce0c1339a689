"""The stretches to hand out: those that would teach most, or those most like a recording."""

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

_OPEN_CLIPS, _LABELLED_CLIPS = 20_000, 5_000
_EXAMPLE_CLIPS = 120


@dataclass(frozen=True)
class Pick:
    sources: list[ExcerptSource]  # every recording of it, with the one to listen to first
    facts: dict[str, Any]
    status: str  # "open" if it may be labelled, else why not


def most_informative(archive: Pool, count: int, seed: int) -> list[Pick]:
    labelled = archive.whole(~archive.held_out & (archive.data.clips.label != UNLABELLED))
    if not archive.open_clips.any():
        raise UserError(
            "Nothing is left to review: every stretch is labelled, held out for scoring, or in an "
            "earlier round. Add unlabelled recordings."
        )
    generator = np.random.default_rng(seed)
    samples = (archive.open_clips, _OPEN_CLIPS), (labelled, _LABELLED_CLIPS)
    clips = np.concatenate([_sample(archive, *own, generator) for own in samples])
    stretches, numbers = archive.infer(clips)
    is_open = torch.from_numpy(np.isin(numbers, archive.stretch[archive.open_clips]))
    picks = []
    for own in choose(stretches, open_=is_open, labelled=~is_open, count=count):
        facts = {
            "guess": archive.bundle.metadata.classes[int(stretches.scores[own].argmax())],
            "uncertainty": round(float(stretches.uncertainty[own]), 3),
            "dispute": round(float(stretches.dispute[own]), 3),
        }
        views = archive.views(numbers[own])
        # The longest, and of those the one whose ship stands out most from the noise.
        views.sort(key=lambda view: (-len(view[1]), -_tonality(archive, view[1])))
        picks.append(Pick(archive.lined_up(views), facts, "open"))
    return picks


def most_similar(archive: Pool, example: Location, count: int) -> list[Pick]:
    """By the profile, which holds a ship's lines and beats, and needs no pass of the network."""
    table, everything = archive.data.clips, np.arange(len(archive.stretch))
    wanted = _profiles(example, archive)
    archive.features.fill(everything, archive.device)
    profiles, scaler = archive.features.profiles(everything), ColumnScaler(list(PARTS.values()))
    scaler.fit(profiles)
    views, view = np.unique(
        np.stack([archive.stretch, table.recording], 1), axis=0, return_inverse=True
    )
    means = group_means(scaler(profiles), torch.from_numpy(view))
    likeness = normalize(means) @ normalize(scaler(wanted).mean(0), dim=0)
    order = likeness.argsort(descending=True, stable=True).numpy()
    best = order[np.sort(np.unique(views[order, 0], return_index=True)[1])[:count]]
    picks = []
    for own in best:
        stretch, recording = views[own]
        heard = sorted(
            archive.views(stretch), key=lambda one: table.recording[one[1][0]] != recording
        )
        facts = {"likeness": round(float(likeness[own]), 3)}
        picks.append(Pick(archive.lined_up(heard), facts, _status(archive, heard[0][1][0])))
    return picks


def _sample(archive: Pool, clips: Mask, most: int, generator: np.random.Generator) -> Indices:
    """About `most` of `clips`, in whole stretches."""
    numbers = generator.permutation(np.unique(archive.stretch[clips]))
    chosen = numbers[: max(1, len(numbers) * most // max(1, int(clips.sum())))]
    return np.flatnonzero(np.isin(archive.stretch, chosen))


def _tonality(archive: Pool, clips: Indices) -> float:
    return float(archive.features.profiles(clips).split(list(PARTS.values()), dim=1)[1].mean())


def _status(archive: Pool, clip: int) -> str:
    if archive.open_clips[clip]:
        return "open"
    if (label := archive.data.clips.label[clip]) != UNLABELLED:
        return f"labelled {archive.data.classes[label]}"
    return "held out" if archive.held_out[clip] else "in an earlier round"


def _profiles(example: Location, archive: Pool) -> torch.Tensor:
    if not is_file(example):
        raise UserError(f"{example} is not a file. Give --like a recording.")
    metadata = archive.bundle.metadata
    try:
        with example.open("rb") as stream, open_audio(stream) as sound:
            audible = (
                own for own in cut_windows(sound, channel=metadata.channel) if not own.silent
            )
            clips = [own.samples for own in islice(audible, _EXAMPLE_CLIPS + 1)]
    except (UnusableFile, OSError) as error:
        raise UserError(f"{example}: {error}.") from None
    if not 0 < len(clips) <= _EXAMPLE_CLIPS:
        raise UserError(f"{example} is silent, or over 10 minutes. Cut it to the sound you mean.")
    return Extractor(metadata.front_end)(torch.from_numpy(np.stack(clips))).profile
