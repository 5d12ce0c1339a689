"""What a layout says about a recording, before any audio is read."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from hydrofleet.data.stamps import Naming, Stamp, read_stamp
from hydrofleet.locations import Location

Side = Literal["train", "val", "test"]
SIDES: tuple[Side, ...] = ("train", "val", "test")
SIDE_NAMES: dict[str, Side] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
BACKGROUND = "Background"
NO_VESSEL = {"background", "ambient", "noise", "none", "no ship"}  # as labels, folded

# How people and programs write "not known". `unknown` is also the model's own word for it.
_BLANKS = {
    "unlabelled",
    "unlabeled",
    "unknown",
    "n/a",
    "#n/a",
    "na",
    "<na>",
    "nan",
    "null",
    "-",
    "?",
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
    split: Side | None = None
    mmsi: str = ""  # a second name for the vessel
    nearby: tuple[str, ...] = ()  # vessels that an unlabelled recording may hold
    fold: str = ""
    reviewed: bool = False  # chosen for its label by `review`, so no fair test
    source: str = ""  # what it seems to be a piece of, by its path
    naming: Naming = field(default_factory=Naming)
    channel: int | None = None  # counted from 1, in place of `data.channel`

    @cached_property
    def stamp(self) -> Stamp | None:
        """When its file starts, if the name says."""
        return read_stamp(self.path.stem, self.naming)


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


def fold(name: str) -> str:
    """The form in which two spellings of a name are equal, whatever their case and width."""
    return tidy(unicodedata.normalize("NFKC", name)).casefold()


def tidy(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split())
    name = re.sub("^'(?=[=+@-])", "", name)  # which keeps a name from being a formula
    # An MMSI comes out of pandas as 316001234.0, and out of a spreadsheet as 316,001,234.
    if re.fullmatch(r"\d{3}([,. ]\d{3}){2}", name):
        return re.sub(r"\D", "", name)
    return name[:-2] if re.fullmatch(r"\d+\.0", name) else name


def vessel_key(name: str) -> str:
    """Equal for "Mar de Onza" and "MarDeOnza"."""
    # Not `fold`: ledgers hold these keys, with full-width letters as they were typed.
    return "vessel:" + re.sub(r"[\s_]", "", tidy(name).casefold())


def is_blank(name: str) -> bool:
    return not name.strip() or fold(name) in _BLANKS


def unify_spellings(recordings: list[Recording]) -> list[Recording]:
    """Give names that differ only in case or spacing their commonest spelling."""
    label = _spellings(recording.label for recording in recordings)
    vessel = _spellings(recording.vessel for recording in recordings)
    usv = _spellings(recording.usv for recording in recordings)
    event = _spellings(recording.event for recording in recordings)
    vessel |= {name: "" for name in vessel if fold(name) in _NO_NAME}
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
        variants[fold(name)][tidy(name)] += count
    return {
        name: "" if is_blank(name) else variants[fold(name)].most_common(1)[0][0] for name in counts
    }
