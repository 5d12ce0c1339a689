"""What a data set holds, for people to read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from hydrofleet.clip import SECONDS
from hydrofleet.data.recording import SIDES, Skipped, fold
from hydrofleet.data.shards import Stored
from hydrofleet.data.splits import Sides


def summarise(stored: Sequence[Stored], skipped: Sequence[Skipped], split: Sides) -> dict[str, Any]:
    """Totals, and per side and class its clips, hours, groups and named vessels."""
    clips: Counter[tuple[str, str]] = Counter()
    groups, vessels = defaultdict(set), defaultdict(set)
    for item, group, sides in zip(stored, split.groups, split.sides, strict=True):
        for side, count in Counter(sides).items():
            cell = side, item.recording.label
            clips[cell] += count
            groups[cell].add(group)
            vessels[cell].add(fold(item.recording.vessel))
    labels = sorted({label for _, label in clips})
    total = {label: sum(clips[side, label] for side in SIDES) for label in labels}
    return {
        "recordings": len(stored),
        "clips": clips.total(),
        "hours": clips.total() * SECONDS / 3600,
        "classes": {label: count for label, count in total.items() if label},
        "unlabelled": total.get("", 0),
        "usvs": sorted({item.recording.usv for item in stored} - {""}),
        "simulated": any(item.receipt.simulated for item in stored),
        "split_by": split.by,
        "sides": {
            side: {
                label or "unlabelled": {
                    "clips": clips[side, label],
                    "hours": clips[side, label] * SECONDS / 3600,
                    "groups": len(groups[side, label]),
                    "vessels": len(vessels[side, label] - {""}),
                }
                for label in labels
            }
            for side in SIDES
        },
        "skipped": [asdict(item) for item in skipped],
    }
