"""Telling from their paths which files are pieces of one ship's recording."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from hydrofleet.data.recording import SIDES, Recording, fold
from hydrofleet.locations import Location, address_of

_PIECE = re.compile(r"(.+?)[ _.-]+(?:part|pt|piece|seg|segment|chunk|slice|clip)[ _.-]?\d+")

# A class, and then the names that narrow it down to a file.
Trail = tuple[str, ...]


def with_sources(recordings: Sequence[Recording], root: Location) -> list[Recording]:
    """Give a `source` to the recordings that name no vessel and seem to be pieces of one.

    That is a sub-folder of a class's folder, as in `Tanker/aurora/1.wav`, or else the name that
    numbered parts share, as in `aurora_part1.wav`.
    """
    classes = {fold(recording.label) for recording in recordings} - {""}
    usvs = {fold(recording.usv) for recording in recordings}
    base = address_of(root)
    paths = [
        PurePosixPath(fold(address_of(recording.path).removeprefix(base)))
        for recording in recordings
    ]
    trails = [
        _trail(path, fold(recording.label), classes, usvs)
        for path, recording in zip(paths, recordings, strict=True)
    ]
    ships = _ships(trail for trail in trails if trail[0])
    by_name = {ship[-1]: ship for ship in sorted(ships)}

    def source(path: PurePosixPath, trail: Trail) -> str:
        if trail[0]:
            return "/".join(next(filter(ships.__contains__, _prefixes(trail)), ()))
        # Unlabelled audio follows the ship of the same name.
        names = filter(by_name.__contains__, (*path.parent.parts, *trail))
        return "/".join(next(map(by_name.__getitem__, names), ()))

    return [
        recording if recording.vessel else replace(recording, source=source(path, trail))
        for recording, path, trail in zip(recordings, paths, trails, strict=True)
    ]


def _trail(path: PurePosixPath, label: str, classes: set[str], usvs: set[str]) -> Trail:
    folders = path.parent.parts
    start = max((at for at, name in enumerate(folders) if name in classes), default=len(folders))
    top, *names = folders[start:] or [label]
    piece = _PIECE.fullmatch(path.stem)
    names += piece.groups() if piece else ()
    return top, *(name for name in names if name not in classes and name not in usvs)


def _prefixes(trail: Trail) -> list[Trail]:
    return [trail[:length] for length in range(2, len(trail) + 1)]


def _ships(trails: Iterable[Trail]) -> set[Trail]:
    """Names like `wav` and `2024` are no ships: they are too few to split, and several classes'."""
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
