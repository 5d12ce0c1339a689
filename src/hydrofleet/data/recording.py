"""What a layout says about a recording, before any audio is read."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

Side = Literal["train", "val", "test"]
SIDES: tuple[Side, ...] = ("train", "val", "test")

# `unknown` is also what the model answers when it will not name a class.
_NO_LABEL = {"unlabelled", "unlabeled", "unknown", "n/a", "#n/a", "nan", "null", "-", "?"}


@dataclass(frozen=True)
class Recording:
    """A file, or its stretch from `start` to `end` seconds. Empty text means not known."""

    path: Path
    label: str = ""
    vessel: str = ""
    usv: str = ""
    event: str = ""
    start: float = 0.0
    end: float | None = None
    split: Side | None = None


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Listing:
    recordings: list[Recording]
    skipped: list[Skipped] = field(default_factory=list)


def fold(name: str) -> str:
    """The form in which two spellings of a name are equal."""
    return tidy(name).casefold()


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def unify_spellings(recordings: list[Recording]) -> list[Recording]:
    """Give names that differ only in case or spacing their commonest spelling."""
    label = _spellings(recording.label for recording in recordings)
    vessel = _spellings(recording.vessel for recording in recordings)
    usv = _spellings(recording.usv for recording in recordings)
    event = _spellings(recording.event for recording in recordings)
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
        name: "" if fold(name) in _NO_LABEL else variants[fold(name)].most_common(1)[0][0]
        for name in counts
    }
