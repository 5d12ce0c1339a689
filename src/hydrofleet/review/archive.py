"""A data set as stretches of up to a minute, and what a model makes of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from hydrofleet.bundle import Bundle
from hydrofleet.card import LEDGER
from hydrofleet.clip import SECONDS
from hydrofleet.data.dataset import UNLABELLED, Clips, Dataset, Indices, build_dataset
from hydrofleet.data.descriptions import hear_clips
from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.data.intake import take_in
from hydrofleet.data.layouts import list_recordings
from hydrofleet.data.layouts.reviews import Source
from hydrofleet.data.ledger import write_ledger
from hydrofleet.data.picture_store import suit_sensor
from hydrofleet.data.recording import Listing, Recording, fold
from hydrofleet.data.shards import Stored
from hydrofleet.errors import UserError
from hydrofleet.formats import read_json
from hydrofleet.hardware import choose_device
from hydrofleet.locations import Location
from hydrofleet.recipe import changed
from hydrofleet.review.choosing import Stretches
from hydrofleet.settings import Recipe
from hydrofleet.store import Store

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Archive:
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
        recipe = changed(recipe, {"data.channel": bundle.card.channel})
        listing = list_recordings(data, recipe)
        for front_end in bundle.card.front_end, suit_sensor(recipe, listing.recordings).front_end:
            front_end.modality.require_audio("review")
        with store.transaction():
            intake = take_in(listing, store, recipe)
            if not intake.stored:
                first = intake.skipped[0]
                raise UserError(f"No usable recordings in {data} ({first.path}: {first.reason}).")
            write_ledger(store, intake.split.changes)
        named = sorted({own.recording.usv for own in intake.stored} - {""})
        usvs = named or bundle.card.usvs
        dataset = build_dataset(intake.stored, intake.split, intake.moments, usvs=usvs)
        # The model may have been trained on another split than the store's.
        theirs, split = read_json(bundle.folder / LEDGER)["sides"], intake.split
        groups = zip(split.groups, split.keys, strict=True)
        tested = [own for own, keys in groups if {"val", "test"} & set(map(theirs.get, keys))]
        clips = dataset.clips
        return cls(
            listing,
            [own.recording for own in intake.stored],
            dataset,
            (clips.side != "train") | np.isin(clips.group, tested),
            bundle,
            FeatureCache(store, clips, bundle.card.front_end),
            choose_device(recipe),
            _after_pause(intake.stored, clips),
        )

    @cached_property
    def stretch(self) -> Indices:
        """For each clip. A pause ends one, as another ship may be there after it."""
        moment = self.data.clips.moment
        pauses = np.bincount(moment, self.after_pause).cumsum()[moment]
        pairs = np.stack([self.data.stretches(), pauses], 1)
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

    def hear(self, clips: Indices) -> tuple[Stretches, Indices]:
        """And the number of each. A clip gets the network of each USV that heard it."""
        card, data = self.bundle.card, self.data
        self.features.fill(clips, self.device)
        numbers, stretch = np.unique(self.stretch[clips], return_inverse=True)
        networks, known = self.bundle.networks(), list(map(fold, card.usvs))
        # One network's features serve all, as those of two have nothing in common.
        first = hear_clips(networks[:1], self.features, clips, self.device)
        rows = []
        for usv, name in enumerate(data.usvs):
            network = networks[known.index(fold(name)) if fold(name) in known else 0]
            heard = np.flatnonzero(data.heard_by(usv, clips))
            logits = first.logits[0][heard]
            if len(heard) and network is not networks[0]:
                logits = hear_clips([network], self.features, clips[heard], self.device).logits[0]
            about = torch.from_numpy(stretch[heard]), torch.full([len(heard)], usv)
            rows.append((*about, self.places(first.hidden[0][heard]), logits.softmax(1)))
        return Stretches.pooled(*map(torch.cat, zip(*rows, strict=True))), numbers

    def places(self, hidden: torch.Tensor) -> torch.Tensor:
        """A broad head's hidden features start with its scores, which say nothing of variety."""
        card = self.bundle.card
        return (
            hidden[:, len(card.classes) :]
            if card.models[card.networks[0]].head == "broad"
            else hidden
        )

    def views(self, stretch: int) -> list[tuple[Source, Indices]]:
        """Each recording's part in a stretch, with its clips."""
        table, clips = self.data.clips, np.flatnonzero(self.stretch == stretch)
        found = []
        for number in np.unique(table.recording[clips]):
            ours, recording = clips[table.recording[clips] == number], self.recordings[number]
            start, end = float(table.start[ours].min()), float(table.start[ours].max() + SECONDS)
            end = min(end, recording.end or end)
            found.append((Source(recording.path, start, end, channel=recording.channel), ours))
        return found

    def lined_up(self, views: list[tuple[Source, Indices]]) -> list[Source]:
        """With the first, by the moments that they share. USVs change files at their own times."""
        table, (first, clips), sources = self.data.clips, views[0], []
        times = dict(zip(table.moment[clips], table.start[clips] - first.start, strict=True))
        for source, theirs in views:
            for clip in [own for own in theirs if table.moment[own] in times][:1]:
                offset = times[table.moment[clip]] - (table.start[clip] - source.start)
                sources.append(replace(source, offset=float(offset)))
        return sources


def _after_pause(stored: list[Stored], clips: Clips) -> Mask:
    resumes = [{start for start, _ in item.receipt.segments[1:]} for item in stored]
    places = zip(clips.recording.tolist(), clips.start.tolist(), strict=True)
    return np.array([start in resumes[recording] for recording, start in places])
