"""The pool that review chooses from: a data set in segments of up to a minute, and a model."""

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
View = tuple[ExcerptSource, Indices]  # one recording's part of a segment, and its clips


@dataclass(frozen=True)
class Pool:
    listing: Listing
    recordings: list[Recording]
    data: Dataset
    held_out: Mask  # of clips
    bundle: Bundle
    features: FeatureCache
    device: torch.device
    after_pause: Mask  # of clips: the first clip after each pause between duty cycles

    @classmethod
    def open(cls, data: Location, store: Store, recipe: Recipe, bundle: Bundle) -> Self:
        """The splits go into the store's ledger, so that segments labelled now are trained on."""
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
        recordings, partition = [stored.recording for stored in intake.stored], intake.partition
        usvs = sorted({recording.usv for recording in recordings} - {""}) or bundle.metadata.usvs
        dataset = build_dataset(intake.stored, partition, intake.multiview_samples, usvs=usvs)
        # The model's ledger may hold out other groups than the store's does.
        ledger = read_json(bundle.folder / LEDGER)["sides"]
        groups = zip(partition.groups, partition.keys, strict=True)
        tested = [group for group, keys in groups if {"val", "test"} & set(map(ledger.get, keys))]
        clips = dataset.clips
        return cls(
            listing,
            recordings,
            dataset,
            (clips.split != "train") | np.isin(clips.group, tested),
            bundle,
            FeatureCache(store, clips, bundle.metadata.front_end),
            choose_device(recipe),
            _after_pause(intake.stored, clips),
        )

    @cached_property
    def segment(self) -> Indices:
        """Each clip's segment. A pause ends a segment, as another ship may be there after it."""
        multiview = self.data.clips.multiview
        pauses = np.bincount(multiview, self.after_pause).cumsum()[multiview]
        pairs = np.stack([self.data.segments(), pauses], 1)
        return np.unique(pairs, axis=0, return_inverse=True)[1]

    def whole_segments(self, clips: Mask) -> Mask:
        """The clips of the segments that lie wholly within `clips`."""
        return ~np.isin(self.segment, self.segment[~clips])

    @cached_property
    def open_clips(self) -> Mask:
        """The clips that have no label, may be trained on, and were in no earlier round."""
        clips, available = self.data.clips, ~self.held_out
        for number, recording in enumerate(self.recordings):
            for start, end in self.listing.reviewed.get(recording.path, ()):
                rows = np.flatnonzero(clips.recording == number)
                instants = clips.start[rows] + 0.5
                available[rows[(start <= instants) & (instants < end)]] = False
        return self.whole_segments(available & (clips.label == UNLABELLED))

    def infer(self, clips: Indices) -> tuple[Stretches, Indices]:
        """Returns predictions for the segments of `clips`, and those segments' numbers."""
        self.features.fill(clips, self.device)
        numbers, segment = np.unique(self.segment[clips], return_inverse=True)
        networks = self.bundle.networks()
        by_usv = dict(zip(map(normalise_name, self.bundle.metadata.usvs), networks, strict=True))
        # Each USV's network gives scores, but only the first gives embeddings, as the hidden
        # features of two networks cannot be compared.
        first = infer_clips(networks[:1], self.features, clips, self.device)
        parts = []
        for usv, name in enumerate(self.data.usvs):
            network = by_usv.get(normalise_name(name), networks[0])
            rows = np.flatnonzero(self.data.recorded_by(usv, clips))
            logits = first.logits[0][rows]
            if len(rows) and network is not networks[0]:
                logits = infer_clips([network], self.features, clips[rows], self.device).logits[0]
            keys = torch.from_numpy(segment[rows]), torch.full([len(rows)], usv)
            parts.append((*keys, self._embeddings(first.hidden[0][rows]), logits.softmax(1)))
        columns = map(torch.cat, zip(*parts, strict=True))
        return Stretches.pooled(*columns), numbers

    def _embeddings(self, hidden: torch.Tensor) -> torch.Tensor:
        """Drop the scores that start a broad head's hidden features: they do not show variety."""
        metadata = self.bundle.metadata
        if metadata.models[metadata.networks[0]].head == "broad":
            return hidden[:, len(metadata.classes) :]
        return hidden

    def views(self, segment: int) -> list[View]:
        table, clips = self.data.clips, np.flatnonzero(self.segment == segment)
        views = []
        for number in np.unique(table.recording[clips]):
            rows, recording = clips[table.recording[clips] == number], self.recordings[number]
            start, end = float(table.start[rows].min()), float(table.start[rows].max() + SECONDS)
            end = min(end, recording.end or end)
            source = ExcerptSource(recording.path, start, end, channel=recording.channel)
            views.append((source, rows))
        return views

    def align(self, views: list[View]) -> list[ExcerptSource]:
        """Give each view its offset from the first, as USVs start new files at different times."""
        table, sources = self.data.clips, []
        first, rows = views[0]
        times = dict(zip(table.multiview[rows], table.start[rows] - first.start, strict=True))
        for source, clips in views:
            if shared := [clip for clip in clips if table.multiview[clip] in times]:
                offset = times[table.multiview[shared[0]]] - (table.start[shared[0]] - source.start)
                sources.append(replace(source, offset=float(offset)))
        return sources


def _after_pause(stored: list[StoredRecording], clips: Clips) -> Mask:
    resumes = [{start for start, _ in recording.record.segments[1:]} for recording in stored]
    starts = zip(clips.recording.tolist(), clips.start.tolist(), strict=True)
    return np.array([start in resumes[recording] for recording, start in starts])
