"""Telling from their paths which files are pieces of one ship's recording."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from hydrofleet.data.recording import SPLIT_NAMES, SPLITS, Recording, vessel_key
from hydrofleet.storage.locations import Location, address_of
from hydrofleet.timestamps.file_names import is_date
from hydrofleet.util.names import normalise_name

_PIECE = re.compile(
    r"(.+?)(?:[ _.-]+|(?<=\d))(?:part|pt|piece|seg|segment|chunk|slice|clip)[ _.-]?\d.*"
)
_NUMBERED = re.compile(r"(.*[^ _.-])(?:[ _-]\d{1,3}| ?\(\d+\))")
_YEAR_OR_MONTH = re.compile(r"(19|20)\d\d([-_.]?\d\d)?")
# If a class has fewer folders or numbered names, they may be recorders or merged classes.
_MIN_SHIPS = 5

# A class, followed by the folder names and the part name that lead to a file.
Trail = tuple[str, ...]


def with_sources(recordings: Sequence[Recording], root: Location) -> list[Recording]:
    """Give a `source` to the recordings that seem to be pieces of one ship's.

    That is a folder, as in `Tanker/aurora/1.wav`, or else the name that numbered parts share, as in
    `aurora_part1.wav`.
    """
    base = address_of(root)
    labels = [normalise_name(recording.label) for recording in recordings]
    paths = [
        PurePosixPath(normalise_name(address_of(item.path).removeprefix(base)))
        for item in recordings
    ]
    classes = set(labels) - {""}
    not_ships = {normalise_name(recording.usv) for recording in recordings} | SPLIT_NAMES.keys()
    folders = _ship_folders(paths, labels)
    trails = [
        (*_folder_trail(path.parent, label, classes, not_ships, folders), *filter(None, [whole]))
        for path, label, whole in zip(paths, labels, _wholes(recordings, not_ships), strict=True)
    ]
    ships = _ships(trail for trail in trails if trail[0])
    by_name = {ship[-1]: ship for ship in sorted(ships)}

    def source(path: PurePosixPath, trail: Trail) -> str:
        matches: Iterable[Trail] = filter(ships.__contains__, _prefixes(trail))
        if not trail[0]:  # unlabelled audio follows the ship of the same name
            matches = (by_name[name] for name in (*path.parent.parts, *trail) if name in by_name)
        return next((f"{ship[0]}/{ship[-1]}" for ship in matches), "")

    sources, vessels = list(map(source, paths, trails)), defaultdict(set)
    for name, recording in zip(sources, recordings, strict=True):
        if recording.vessel:
            vessels[name].add(vessel_key(recording.vessel))
    return [
        replace(recording, source=name) if len(vessels[name]) < 2 else recording
        for name, recording in zip(sources, recordings, strict=True)
    ]


def _ship_folders(paths: Sequence[PurePosixPath], labels: Sequence[str]) -> set[PurePosixPath]:
    """The folders that seem to hold one ship each, for a manifest without class folders."""
    labels_in, folders_of = defaultdict(set), defaultdict(set)
    for path, label in zip(paths, labels, strict=True):
        if label and not is_date(path.parent.name):
            labels_in[path.parent].add(label)
    for folder, (label, *others) in labels_in.items():
        if not others:
            folders_of[label].add(folder)
    many = (folders for folders in folders_of.values() if len(folders) >= _MIN_SHIPS)
    return set().union(*many)


def _wholes(recordings: Sequence[Recording], not_ships: set[str]) -> list[str]:
    """For each recording, the name of the whole that it is a numbered part of, or ""."""
    stems = [normalise_name(recording.path.stem) for recording in recordings]
    numbered = [
        match[1] if (match := _NUMBERED.fullmatch(stem)) and not recording.timestamp else ""
        for stem, recording in zip(stems, recordings, strict=True)
    ]
    names_in: defaultdict[str, set[str]] = defaultdict(set)
    for name, recording in zip(numbered, recordings, strict=True):
        names_in[recording.label] |= {name} - {""} - not_ships
    wholes = []
    for stem, name, recording in zip(stems, numbered, recordings, strict=True):
        is_ship = not recording.label or len(names_in[recording.label]) >= _MIN_SHIPS
        piece = _PIECE.fullmatch(stem)
        wholes.append(piece[1] if piece else name if is_ship else "")
    return wholes


def _folder_trail(
    folder: PurePosixPath,
    label: str,
    classes: set[str],
    not_ships: set[str],
    ships: set[PurePosixPath],
) -> Trail:
    parts = folder.parts
    start = max((depth for depth, name in enumerate(parts) if name in classes), default=len(parts))
    top, *names = parts[start:] or ([label, *parts[-1:]] if folder in ships else [label])
    # A ship may come back another day, so a date counts only where no folder follows it.
    names = [name for name in names[:-1] if not is_date(name)] + names[-1:]
    return top, *(
        name for name in names if not (name in not_ships or _YEAR_OR_MONTH.fullmatch(name))
    )


def _prefixes(trail: Trail) -> list[Trail]:
    return [trail[:length] for length in range(2, len(trail) + 1)]


def _ships(trails: Iterable[Trail]) -> set[Trail]:
    """The prefixes of the trails that name ships, and not a format or a site, for example."""
    candidates = {prefix for trail in set(trails) for prefix in _prefixes(trail)}
    siblings, classes_with = Counter(trail[:-1] for trail in candidates), defaultdict(set)
    for trail in candidates:
        classes_with[trail[-1]].add(trail[0])
    many = {trail for trail in candidates if siblings[trail[:-1]] >= len(SPLITS)}
    # A rare class has few ships. They have unique names, at the same depth as other classes' ships.
    depth = min(map(len, many), default=0)
    return many | {
        trail
        for trail in candidates
        if len(classes_with[trail[-1]]) == 1
        and (len(trail) == depth if many else siblings[trail[:-1]] > 1)
    }
