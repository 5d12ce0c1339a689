"""What a layout says about a recording, before any audio is read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.timestamps.file_names import (
    NameConvention,
    NameTimestamp,
    infer_conventions,
    read_timestamp,
)
from hydrofleet.timestamps.zones import Zones, parse_zones, recorder_names
from hydrofleet.util.names import is_blank, normalise_name, tidy_name

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}

# As a label, "none" may mean no ship. As a vessel, it cannot be a name.
_NO_NAME = {"none", "not known", "not sure", "unsure", "don't know", "unidentified"}


@dataclass(frozen=True)
class Recording:
    """A file, or its stretch from `start` to `end` seconds. Empty text means not known."""

    path: Location
    label: str = ""
    vessel: str = ""
    usv: str = ""
    event: str = ""
    start: float = 0.0
    end: float | None = None
    split: Split | None = None
    mmsi: str = ""  # a second name for the vessel
    nearby: tuple[str, ...] = ()  # vessels that an unlabelled recording may hold
    fold: str = ""
    reviewed: bool = False  # chosen for its label by `review`, so no fair test
    source: str = ""  # what it seems to be a piece of, by its path
    convention: NameConvention = field(default_factory=NameConvention)
    channel: int | None = None  # counted from 1, in place of `data.channel`

    @cached_property
    def timestamp(self) -> NameTimestamp | None:
        """When its file starts, if the name says."""
        return read_timestamp(self.path.stem, self.convention)


@dataclass(frozen=True)
class Remark:
    """Why a file was skipped, or what is doubtful about one that was used."""

    path: str
    reason: str


@dataclass(frozen=True)
class Listing:
    layout: str
    root: Location
    recordings: list[Recording] = field(default_factory=list)
    skipped: list[Remark] = field(default_factory=list)
    flagged: list[Remark] = field(default_factory=list)
    rounds: list[Location] = field(default_factory=list)  # of review, found among the recordings
    reviewed: dict[Location, list[tuple[float, float]]] = field(default_factory=dict)  # in seconds


def shard_entry(shard: str) -> str:
    """Where in the store a recording's clips go."""
    return f"clips/{shard}.safetensors"


def vessel_key(name: str) -> str:
    """Equal for "Mar de Onza" and "MarDeOnza"."""
    # Not `fold`: ledgers hold these keys, with full-width letters as they were typed.
    return "vessel:" + re.sub(r"[\s_]", "", tidy_name(name).casefold())


def unify_spellings(recordings: list[Recording]) -> list[Recording]:
    """Give names that differ only in case or spacing their commonest spelling."""
    label = _spellings(recording.label for recording in recordings)
    vessel = _spellings(recording.vessel for recording in recordings)
    usv = _spellings(recording.usv for recording in recordings)
    event = _spellings(recording.event for recording in recordings)
    vessel |= {name: "" for name in vessel if normalise_name(name) in _NO_NAME}
    return [
        replace(
            r, label=label[r.label], vessel=vessel[r.vessel], usv=usv[r.usv], event=event[r.event]
        )
        for r in recordings
    ]


def _spellings(names: Iterable[str]) -> dict[str, str]:
    counts = Counter(names)
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, count in sorted(counts.items()):
        variants[normalise_name(name)][tidy_name(name)] += count
    return {
        name: "" if is_blank(name) else variants[normalise_name(name)].most_common(1)[0][0]
        for name in counts
    }


def with_name_conventions(recordings: Iterable[Recording], zones: Zones = ()) -> list[Recording]:
    """Each with the way to read its name. A zone that it has already stands."""
    recordings, stated = list(recordings), parse_zones(zones)
    inferred = infer_conventions({recording.path.stem for recording in recordings})
    unused, named = set(stated) - {""}, []
    for recording in recordings:
        names = (
            [*filter(None, (*recorder_names(recording.path), normalise_name(recording.usv))), ""]
            if stated
            else []
        )
        unused.difference_update(names)
        zone = recording.convention.zone or next(
            (stated[name] for name in names if name in stated), None
        )
        naming = replace(inferred.get(recording.path.stem, NameConvention()), zone=zone)
        named.append(replace(recording, convention=naming))
    if unused:
        raise UserError(
            f"A zone is given for {min(unused)!r}, and no recorder or folder has that name. A "
            "recorder's name is the text before the time in its files' names."
        )
    return named
