"""A data set as stretches of up to a minute, and what a model makes of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.metadata import LEDGER
from hydrofleet.config.clip import SECONDS
from hydrofleet.config.recipe import with_settings
from hydrofleet.config.settings import Recipe
from hydrofleet.data.dataset import UNLABELLED, Clips, Dataset, Indices, build_dataset
from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.data.image_shards import choose_modality
from hydrofleet.data.intake import import_recordings
from hydrofleet.data.labels.reviews import ExcerptSource
from hydrofleet.data.listing import list_recordings
from hydrofleet.data.recording import Listing, Recording
from hydrofleet.data.shards import StoredRecording
from hydrofleet.data.splitting.ledger import write_ledger
from hydrofleet.errors import UserError
from hydrofleet.inference.embeddings import infer_clips
from hydrofleet.models.hardware import choose_device
from hydrofleet.review.acquisition import Stretches
from hydrofleet.storage.formats import read_json
from hydrofleet.storage.locations import Location
from hydrofleet.storage.store import Store
from hydrofleet.util.names import normalise_name

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Pool:
    listing: Listing
    recordings: list[Recording]
    data: Dataset
    held_out: Mask  # of clips
    bundle: Bundle
    features: FeatureCache
    device: torch.device
    after_pause: Mask  # of clips: the first of each later segment of a duty cycle

    @classmethod
    def open(cls, data: Location, store: Store, recipe: Recipe, bundle: Bundle) -> Self:
        """Its sides go into the store's ledger, so that what is labelled now is trained on."""
        recipe = with_settings(recipe, {"data.channel": bundle.metadata.channel})
        listing = list_recordings(data, recipe)
        for front_end in (
            bundle.metadata.front_end,
            choose_modality(recipe, listing.recordings).front_end,
        ):
            front_end.modality.require_audio("review")
        with store.transaction():
            intake = import_recordings(listing, store, recipe)
            if not intake.stored:
                first = intake.skipped[0]
                raise UserError(f"No usable recordings in {data} ({first.path}: {first.reason}).")
            write_ledger(store, intake.partition.changes)
        named = sorted({own.recording.usv for own in intake.stored} - {""})
        usvs = named or bundle.metadata.usvs
        dataset = build_dataset(
            intake.stored, intake.partition, intake.multiview_samples, usvs=usvs
        )
        # The model may have been trained on another split than the store's.
        theirs, split = read_json(bundle.folder / LEDGER)["sides"], intake.partition
        groups = zip(split.groups, split.keys, strict=True)
        tested = [own for own, keys in groups if {"val", "test"} & set(map(theirs.get, keys))]
        clips = dataset.clips
        return cls(
            listing,
            [own.recording for own in intake.stored],
            dataset,
            (clips.split != "train") | np.isin(clips.group, tested),
            bundle,
            FeatureCache(store, clips, bundle.metadata.front_end),
            choose_device(recipe),
            _after_pause(intake.stored, clips),
        )

    @cached_property
    def stretch(self) -> Indices:
        """For each clip. A pause ends one, as another ship may be there after it."""
        moment = self.data.clips.multiview
        pauses = np.bincount(moment, self.after_pause).cumsum()[moment]
        pairs = np.stack([self.data.segments(), pauses], 1)
        return np.unique(pairs, axis=0, return_inverse=True)[1]

    def whole(self, clips: Mask) -> Mask:
        """The clips of the stretches that lie wholly within `clips`."""
        return ~np.isin(self.stretch, self.stretch[~clips])

    @cached_property
    def open_clips(self) -> Mask:
        """Without a label, free to be trained on, and in no earlier round."""
        clips, free = self.data.clips, ~self.held_out
        for number, own in enumerate(self.recordings):
            for start, end in self.listing.reviewed.get(own.path, ()):
                ours = np.flatnonzero(clips.recording == number)
                middles = clips.start[ours] + 0.5
                free[ours[(start <= middles) & (middles < end)]] = False
        return self.whole(free & (clips.label == UNLABELLED))

    def infer(self, clips: Indices) -> tuple[Stretches, Indices]:
        """And the number of each. A clip gets the network of each USV that heard it."""
        metadata, data = self.bundle.metadata, self.data
        self.features.fill(clips, self.device)
        numbers, stretch = np.unique(self.stretch[clips], return_inverse=True)
        networks, known = self.bundle.networks(), list(map(normalise_name, metadata.usvs))
        # One network's features serve all, as those of two have nothing in common.
        first = infer_clips(networks[:1], self.features, clips, self.device)
        rows = []
        for usv, name in enumerate(data.usvs):
            network = networks[
                known.index(normalise_name(name)) if normalise_name(name) in known else 0
            ]
            heard = np.flatnonzero(data.recorded_by(usv, clips))
            logits = first.logits[0][heard]
            if len(heard) and network is not networks[0]:
                logits = infer_clips([network], self.features, clips[heard], self.device).logits[0]
            about = torch.from_numpy(stretch[heard]), torch.full([len(heard)], usv)
            rows.append((*about, self.places(first.hidden[0][heard]), logits.softmax(1)))
        return Stretches.pooled(*map(torch.cat, zip(*rows, strict=True))), numbers

    def places(self, hidden: torch.Tensor) -> torch.Tensor:
        """A broad head's hidden features start with its scores, which say nothing of variety."""
        metadata = self.bundle.metadata
        return (
            hidden[:, len(metadata.classes) :]
            if metadata.models[metadata.networks[0]].head == "broad"
            else hidden
        )

    def views(self, stretch: int) -> list[tuple[ExcerptSource, Indices]]:
        """Each recording's part in a stretch, with its clips."""
        table, clips = self.data.clips, np.flatnonzero(self.stretch == stretch)
        found = []
        for number in np.unique(table.recording[clips]):
            ours, recording = clips[table.recording[clips] == number], self.recordings[number]
            start, end = float(table.start[ours].min()), float(table.start[ours].max() + SECONDS)
            end = min(end, recording.end or end)
            found.append(
                (ExcerptSource(recording.path, start, end, channel=recording.channel), ours)
            )
        return found

    def lined_up(self, views: list[tuple[ExcerptSource, Indices]]) -> list[ExcerptSource]:
        """With the first, by the moments that they share. USVs change files at their own times."""
        table, (first, clips), sources = self.data.clips, views[0], []
        times = dict(zip(table.multiview[clips], table.start[clips] - first.start, strict=True))
        for source, theirs in views:
            for clip in [own for own in theirs if table.multiview[own] in times][:1]:
                offset = times[table.multiview[clip]] - (table.start[clip] - source.start)
                sources.append(replace(source, offset=float(offset)))
        return sources


def _after_pause(stored: list[StoredRecording], clips: Clips) -> Mask:
    resumes = [{start for start, _ in item.record.segments[1:]} for item in stored]
    places = zip(clips.recording.tolist(), clips.start.tolist(), strict=True)
    return np.array([start in resumes[recording] for recording, start in places])
