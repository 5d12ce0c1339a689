"""Writing a manifest for a folder of recordings from AIS and the USVs' tracks."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from hydrofleet.ais.sightings import Lookout, Sighting
from hydrofleet.config.clip import SECONDS
from hydrofleet.data.duplicates import duplicate_remark, find_duplicates
from hydrofleet.data.recording import Recording, Remark, with_name_conventions
from hydrofleet.data.tree import Header, Tree, read_header
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.storage.writing import FORMULA, replacing
from hydrofleet.tables.tracks import TRACKS, Track, recorded_by
from hydrofleet.timestamps.zones import Zones
from hydrofleet.util.names import normalise_name
from hydrofleet.util.progress import log, with_progress

_HEADER = ("path", "label", "vessel", "nearby", "usv", "start", "end", "note", "time zone")
_FORMULA = (*FORMULA, "\t", "\r")


def require_free(manifest: Path) -> None:
    if manifest.exists():
        raise UserError(f"{manifest} exists, and is left alone. Name a new file with --out.")
    if not os.access(manifest.parent, os.W_OK):
        raise UserError(f"Cannot write in {manifest.parent}. Name another place with --out.")


def write_labels(
    audio: Location,
    lookout: Lookout,
    tracks: Mapping[str, Track],
    manifest: Path,
    zones: Zones = (),
) -> dict[str, Any]:
    """Write `manifest`, and the tracks beside it for `run` to find events by. Returns a summary."""
    tree = Tree.scan(audio)
    if not tree.audio:
        raise UserError(f"No recordings in {audio}. Give the folder that holds them.")
    if risky := [name for name in tracks if name.startswith(_FORMULA)]:
        raise UserError(
            f"A spreadsheet would run the USV name {risky[0]!r} as a formula. Rename it."
        )
    usvs = {normalise_name(name): name for name in tracks}
    # One track that is named for nothing here can only be meant for everything.
    anonymous = len(tracks) == 1 and not any(
        recorded_by(path, usvs) for path in tree.audio.values()
    )
    only = next(iter(tracks)) if anonymous else ""
    rows: list[Sequence[Any]] = []
    skipped = tree.unsupported()
    seconds: defaultdict[Sighting, float] = defaultdict(float)
    duplicates = find_duplicates(tree.audio.values())
    skipped += (duplicate_remark(*pair) for pair in duplicates.items())
    files = (Recording(path, usv=recorded_by(path, usvs) or only) for path in tree.audio.values())
    recordings = [
        file for file in with_name_conventions(files, zones) if file.path not in duplicates
    ]
    for recording in with_progress(recordings, len(recordings), "recordings labelled"):
        path, usv = recording.path, recording.usv
        if not ((header := read_header(path)) and header.seconds):
            skipped.append(Remark(str(path), "not readable as audio"))
            continue
        for sighting, start, end in _stretches(recording, header, lookout, tracks.get(usv)):
            label, vessel, nearby, why = sighting
            rows.append(
                (
                    _cell(path, manifest.parent),
                    label,
                    vessel,
                    " ".join(nearby),
                    usv,
                    f"{start:.3f}".removesuffix(".000"),
                    f"{end:.3f}",
                    why,
                    recording.convention.zone or "",
                )
            )
            seconds[sighting] += end - start
    columns = len(_HEADER) - (not zones)
    _write(manifest, _HEADER[:columns], [row[:columns] for row in rows])
    if not (manifest.parent / TRACKS).exists():
        _write(manifest.parent / TRACKS, ("usv", "time", "lat", "lon"), list(_fixes(tracks)))
    else:
        log.info(
            "%s is left as it is. Delete it first if it lacks any of these tracks.",
            manifest.parent / TRACKS,
        )
    labelled: defaultdict[str, float] = defaultdict(float)
    unlabelled: defaultdict[str, float] = defaultdict(float)
    for sighting, total in seconds.items():
        (labelled if sighting.label else unlabelled)[sighting.label or sighting.why] += total
    return {
        "manifest": str(manifest),
        "labelled_seconds": dict(sorted(labelled.items())),
        "unlabelled_seconds": dict(sorted(unlabelled.items())),
        "vessels": len({sighting.vessel for sighting in seconds if sighting.label} - {""}),
        "damaged_ais_lines": lookout.traffic.damaged,
        "skipped": list(map(asdict, skipped)),
    }


def _stretches(
    recording: Recording, header: Header, lookout: Lookout, track: Track | None
) -> Iterator[tuple[Sighting, float, float]]:
    stamp = recording.timestamp
    named = stamp.time if stamp and stamp.certain else None
    ends = [*(segment.start for segment in header.segments[1:]), header.seconds]
    for (start, origin), end in zip(header.segments, ends, strict=True):
        origin = named if origin is None else origin
        if not track:
            yield Sighting(why="no track is named for it"), start, end
        elif origin is None:
            why = "the time in its name is ambiguous" if stamp else "no start time in its name"
            yield Sighting(why=why), start, end
        else:
            edges = np.append(start + SECONDS * np.arange(max(1, (end - start) // SECONDS)), end)
            done = 0
            for sighting, run in groupby(lookout.watch(track, origin + edges)):
                first, done = done, done + len(list(run))
                yield sighting, float(edges[first]), float(edges[done])


def _cell(path: Location, folder: Path) -> str:
    text = (
        os.path.relpath(path.absolute().parent.resolve() / path.name, folder.resolve())
        if isinstance(path, Path)
        else str(path)
    )
    # The same path, and not a formula to a spreadsheet.
    return f"./{text}" if text.startswith(_FORMULA) else text


def _fixes(tracks: Mapping[str, Track]) -> Iterator[Sequence[Any]]:
    for name, track in tracks.items():
        for time, lat, lon in zip(track.times, *track.degrees(), strict=True):
            yield name, datetime.fromtimestamp(time, UTC).isoformat(), f"{lat:.6f}", f"{lon:.6f}"


def _write(path: Path, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    with (
        replacing(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as stream,
    ):
        csv.writer(stream).writerows([header, *rows])
