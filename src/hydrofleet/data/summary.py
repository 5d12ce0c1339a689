"""The summary of a data set that `ingest` prints."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

from hydrofleet.config.modality import IMAGES
from hydrofleet.config.settings import Recipe
from hydrofleet.data.image_shards import choose_modality
from hydrofleet.data.intake import Intake, import_recordings
from hydrofleet.data.listing import list_recordings
from hydrofleet.data.recording import SPLITS, vessel_key
from hydrofleet.data.splitting.partition import LEFT_OUT
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.storage.store import Store

_NO_NAME = vessel_key("")


def inspect_data(data: Location, store: Store, recipe: Recipe) -> dict[str, Any]:
    """A summary of `data` and its likely split. "problem" is why `run` would refuse it."""
    listing = list_recordings(data, recipe)
    recipe = choose_modality(recipe, listing.recordings)
    with store.transaction():
        intake = import_recordings(listing, store, recipe)
    problem = None
    try:
        intake.require_trainable(recipe)
    except UserError as error:
        problem = str(error)
    return summarise(intake) | {"problem": problem}


def summarise(intake: Intake) -> dict[str, Any]:
    """Totals, and the clips, hours, groups and named vessels of each class in each split."""
    stored, partition = intake.stored, intake.partition
    clips: Counter[tuple[str, str]] = Counter()
    groups, vessels = defaultdict(set), defaultdict(set)
    for item, group, splits in zip(stored, partition.groups, partition.splits, strict=True):
        for split, count in Counter(splits).items():
            cell = split, item.recording.label
            clips[cell] += count
            groups[cell].add(group)
            vessels[cell].add(vessel_key(item.recording.vessel))
    labels = sorted({label for _, label in clips})
    total = {label: sum(clips[split, label] for split in (*SPLITS, LEFT_OUT)) for label in labels}
    modality = intake.front_end.modality
    hours = modality.clip_seconds / 3600
    return {
        "images": modality is IMAGES,
        "layout": intake.layout,
        "recordings": len(stored),
        "clips": clips.total(),
        "hours": clips.total() * hours,
        "classes": {label: count for label, count in total.items() if label},
        "unlabelled": total.get("", 0),
        "vessels": len(set().union(*vessels.values()) - {_NO_NAME}),
        "usvs": sorted({item.recording.usv for item in stored} - {""}),
        "timed": sum(bool(item.recording.timestamp) for item in stored),
        "shared_moments": len(intake.multiview_samples),
        "left_out_clips": sum(clips[LEFT_OUT, label] for label in labels),
        "simulated": any(item.record.simulated for item in stored),
        "split_by": partition.by,
        "shared_groups": partition.shared_groups,
        "unnamed_ships": partition.unnamed_ships,
        "sides": {
            split: {
                label or "unlabelled": {
                    "clips": clips[split, label],
                    "hours": clips[split, label] * hours,
                    "groups": len(groups[split, label]),
                    "vessels": len(vessels[split, label] - {_NO_NAME}),
                }
                for label in labels
            }
            for split in SPLITS
        },
        "cues": list(map(asdict, intake.cues)),
        "skipped": list(map(asdict, intake.skipped)),
        "flagged": list(map(asdict, intake.flagged)),
    }
