"""Telling from their paths which files are pieces of one ship's recording."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from hydrofleet.data.recording import SIDE_NAMES, SIDES, Recording, fold, vessel_key
from hydrofleet.data.stamps import is_date
from hydrofleet.locations import Location, address_of

_PIECE = re.compile(r"(.+?)[ _.-]+(?:part|pt|piece|seg|segment|chunk|slice|clip)[ _.-]?\d+")
_YEAR_OR_MONTH = re.compile(r"(19|20)\d\d([-_.]?\d\d)?")
# With fewer folders of one class, they may be old classes that a manifest has merged.
_LEAST_SHIP_FOLDERS = 5

# A class, and then the names that narrow it down to a file.
Trail = tuple[str, ...]


def with_sources(recordings: Sequence[Recording], root: Location) -> list[Recording]:
    """Give a `source` to the recordings that seem to be pieces of one ship's.

    That is a folder, as in `Tanker/aurora/1.wav`, or else the name that numbered parts share, as in
    `aurora_part1.wav`.
    """
    base, labels = address_of(root), [fold(recording.label) for recording in recordings]
    paths = [PurePosixPath(fold(address_of(item.path).removeprefix(base))) for item in recordings]
    classes = set(labels) - {""}
    others = {fold(recording.usv) for recording in recordings} | SIDE_NAMES.keys()
    folders = _ship_folders(paths, labels)
    trails = [
        _trail(path, label, classes, others, is_ship=path.parent in folders)
        for path, label in zip(paths, labels, strict=True)
    ]
    ships = _ships(trail for trail in trails if trail[0])
    by_name = {ship[-1]: ship for ship in sorted(ships)}

    def source(path: PurePosixPath, trail: Trail) -> str:
        found: Iterable[Trail] = filter(ships.__contains__, _prefixes(trail))
        if not trail[0]:  # unlabelled audio follows the ship of the same name
            found = (by_name[name] for name in (*path.parent.parts, *trail) if name in by_name)
        return next((f"{ship[0]}/{ship[-1]}" for ship in found), "")

    sources, vessels = list(map(source, paths, trails)), defaultdict(set)
    for name, recording in zip(sources, recordings, strict=True):
        if recording.vessel:
            vessels[name].add(vessel_key(recording.vessel))
    return [
        replace(recording, source=name) if len(vessels[name]) < 2 else recording
        for name, recording in zip(sources, recordings, strict=True)
    ]


def _ship_folders(paths: Sequence[PurePosixPath], labels: Sequence[str]) -> set[PurePosixPath]:
    """For a manifest, whose folders need not be named for classes."""
    labels_in, folders_of = defaultdict(set), defaultdict(set)
    for path, label in zip(paths, labels, strict=True):
        if label and not is_date(path.parent.name):
            labels_in[path.parent].add(label)
    for folder, (label, *others) in labels_in.items():
        if not others:
            folders_of[label].add(folder)
    many = (found for found in folders_of.values() if len(found) >= _LEAST_SHIP_FOLDERS)
    return set().union(*many)


def _trail(
    path: PurePosixPath, label: str, classes: set[str], others: set[str], *, is_ship: bool
) -> Trail:
    folders = path.parent.parts
    start = max((at for at, name in enumerate(folders) if name in classes), default=len(folders))
    top, *names = folders[start:] or [label, *folders[-1:] * is_ship]
    # A ship may come back another day, so a date counts only where no folder follows it.
    names = [name for name in names[:-1] if not is_date(name)] + names[-1:]
    piece = _PIECE.fullmatch(path.stem)
    names += piece.groups() if piece else ()
    names = [name for name in names if not _YEAR_OR_MONTH.fullmatch(name)]
    return top, *(name for name in names if name not in classes and name not in others)


def _prefixes(trail: Trail) -> list[Trail]:
    return [trail[:length] for length in range(2, len(trail) + 1)]


def _ships(trails: Iterable[Trail]) -> set[Trail]:
    """Names like `wav` are no ships: they are too few to split, and several classes have them."""
    candidates = {prefix for trail in set(trails) for prefix in _prefixes(trail)}
    siblings, classes_with = defaultdict(set), defaultdict(set)
    for trail in candidates:
        siblings[trail[:-1]].add(trail)
        classes_with[trail[-1]].add(trail[0])
    return {
        trail
        for trail in candidates
        if len(siblings[trail[:-1]]) >= len(SIDES) or len(classes_with[trail[-1]]) == 1
    }
