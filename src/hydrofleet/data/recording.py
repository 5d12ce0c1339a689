"""Recordings as a layout lists them, before any audio is read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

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

# These cannot be a vessel's name. As a label, "none" may still mean that there is no ship.
_NO_NAME = {"none", "not known", "not sure", "unsure", "don't know", "unidentified"}


@dataclass(frozen=True)
class Recording:
    """A file, or its segment from `start` to `end` seconds. An empty string means unknown."""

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
    reviewed: bool = False  # `review` chose it for labelling, so it would not be a fair test
    source: str = ""  # the longer recording that it is a piece of, judging by its path
    convention: NameConvention = field(default_factory=NameConvention)
    channel: int | None = None  # counted from 1, in place of `data.channel`

    @cached_property
    def timestamp(self) -> NameTimestamp | None:
        """The time at which the file starts, if its name gives one."""
        return read_timestamp(self.path.stem, self.convention)


@dataclass(frozen=True)
class Remark:
    """The reason why a file was skipped, or a warning about a file that was used."""

    path: str
    reason: str


@dataclass(frozen=True)
class Listing:
    layout: str
    root: Location
    recordings: list[Recording] = field(default_factory=list)
    skipped: list[Remark] = field(default_factory=list)
    flagged: list[Remark] = field(default_factory=list)
    rounds: list[Location] = field(default_factory=list)  # the folders of rounds of review
    reviewed: dict[Location, list[tuple[float, float]]] = field(default_factory=dict)  # in seconds


def first_cause(skipped: Sequence[Remark]) -> str:
    """The first skipped file and its reason, in brackets for an error message."""
    return f" ({skipped[0].path}: {skipped[0].reason})" if skipped else ""


def shard_entry(shard: str) -> str:
    """The name of a shard's entry in the store."""
    return f"clips/{shard}.safetensors"


def vessel_key(name: str) -> str:
    """A vessel's key in the ledger, which is the same for "Mar de Onza" and "MarDeOnza"."""
    # `normalise_name` would change the full-width letters in keys that ledgers already hold.
    return "vessel:" + re.sub(r"[\s_]", "", tidy_name(name).casefold())


def unify_spellings(recordings: list[Recording]) -> list[Recording]:
    """Give names that differ only in case or spacing their commonest spelling."""
    spellings: dict[str, dict[str, Any]] = {
        column: _spellings(getattr(recording, column) for recording in recordings)
        for column in ("label", "vessel", "usv", "event")
    }
    vessels = spellings["vessel"]
    vessels |= {name: "" for name in vessels if normalise_name(name) in _NO_NAME}
    return [
        replace(item, **{column: spellings[column][getattr(item, column)] for column in spellings})
        for item in recordings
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
    """Give each recording its name convention. A recording that has a zone keeps that zone."""
    recordings, stated = list(recordings), parse_zones(zones)
    inferred = infer_conventions({recording.path.stem for recording in recordings})
    unused, updated = set(stated) - {""}, []
    for recording in recordings:
        names = [*recorder_names(recording.path), normalise_name(recording.usv)] if stated else []
        unused.difference_update(names)
        default = next((stated[name] for name in names if name and name in stated), stated.get(""))
        convention = inferred.get(recording.path.stem, NameConvention())
        convention = replace(convention, zone=recording.convention.zone or default)
        updated.append(replace(recording, convention=convention))
    if unused:
        raise UserError(
            f"A zone is given for {min(unused)!r}, and no recorder or folder has that name. A "
            "recorder's name is the text before the time in its files' names."
        )
    return updated
