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
# Fewer folders or numbered names in a class may be recorders, or old classes that were merged.
_LEAST_SHIPS = 5

# A class, and then the names that narrow it down to a file.
Trail = tuple[str, ...]


def with_sources(recordings: Sequence[Recording], root: Location) -> list[Recording]:
    """Give a `source` to the recordings that seem to be pieces of one ship's.

    That is a folder, as in `Tanker/aurora/1.wav`, or else the name that numbered parts share, as in
    `aurora_part1.wav`.
    """
    base, labels = address_of(root), [normalise_name(recording.label) for recording in recordings]
    paths = [
        PurePosixPath(normalise_name(address_of(item.path).removeprefix(base)))
        for item in recordings
    ]
    classes = set(labels) - {""}
    others = {normalise_name(recording.usv) for recording in recordings} | SPLIT_NAMES.keys()
    folders = _ship_folders(paths, labels)
    trails = [
        (*_folder_trail(path.parent, label, classes, others, folders), *filter(None, [whole]))
        for path, label, whole in zip(paths, labels, _wholes(recordings, others), strict=True)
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
    many = (found for found in folders_of.values() if len(found) >= _LEAST_SHIPS)
    return set().union(*many)


def _wholes(recordings: Sequence[Recording], others: set[str]) -> list[str]:
    """For each, the name of what it is a numbered part of, or ""."""
    stems = [normalise_name(recording.path.stem) for recording in recordings]
    numbered = [
        match[1] if (match := _NUMBERED.fullmatch(stem)) and not recording.timestamp else ""
        for stem, recording in zip(stems, recordings, strict=True)
    ]
    names_in: defaultdict[str, set[str]] = defaultdict(set)
    for name, recording in zip(numbered, recordings, strict=True):
        names_in[recording.label] |= {name} - {""} - others
    return [
        piece[1]
        if (piece := _PIECE.fullmatch(stem))
        else name * (len(names_in[recording.label]) >= _LEAST_SHIPS or not recording.label)
        for stem, name, recording in zip(stems, numbered, recordings, strict=True)
    ]


def _folder_trail(
    folder: PurePosixPath,
    label: str,
    classes: set[str],
    others: set[str],
    ships: set[PurePosixPath],
) -> Trail:
    parts = folder.parts
    start = max((at for at, name in enumerate(parts) if name in classes), default=len(parts))
    top, *names = parts[start:] or [label, *parts[-1:] * (folder in ships)]
    # A ship may come back another day, so a date counts only where no folder follows it.
    names = [name for name in names[:-1] if not is_date(name)] + names[-1:]
    return top, *(name for name in names if not (name in others or _YEAR_OR_MONTH.fullmatch(name)))


def _prefixes(trail: Trail) -> list[Trail]:
    return [trail[:length] for length in range(2, len(trail) + 1)]


def _ships(trails: Iterable[Trail]) -> set[Trail]:
    """Those of the trails' prefixes that name ships, and not, say, a format or a site."""
    candidates = {prefix for trail in set(trails) for prefix in _prefixes(trail)}
    siblings, classes_with = Counter(trail[:-1] for trail in candidates), defaultdict(set)
    for trail in candidates:
        classes_with[trail[-1]].add(trail[0])
    many = {trail for trail in candidates if siblings[trail[:-1]] >= len(SPLITS)}
    # A rare class has few ships. They lie as deep as other classes' do, under names of their own.
    depth = min(map(len, many), default=0)
    return many | {
        trail
        for trail in candidates
        if len(classes_with[trail[-1]]) == 1
        and (len(trail) == depth if many else siblings[trail[:-1]] > 1)
    }
