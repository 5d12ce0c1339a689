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

from hydrofleet.ais.sightings import AisLabel, Lookout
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
_FORMULA_STARTS = (*FORMULA, "\t", "\r")


def require_free(manifest: Path) -> None:
    if manifest.exists():
        raise UserError(f"{manifest} exists, and is left alone. Name a new file with --out.")
    if not os.access(manifest.parent, os.W_OK):
        raise UserError(f"Cannot write in {manifest.parent}. Name another place with --out.")


def write_labels(
    audio: Location,
    labeller: Lookout,
    tracks: Mapping[str, Track],
    manifest: Path,
    zones: Zones = (),
) -> dict[str, Any]:
    """Write `manifest`, and beside it the tracks that `run` finds events by. Returns a summary."""
    tree = Tree.scan(audio)
    if not tree.audio:
        raise UserError(f"No recordings in {audio}. Give the folder that holds them.")
    if formulas := [name for name in tracks if name.startswith(_FORMULA_STARTS)]:
        raise UserError(
            f"A spreadsheet would run the USV name {formulas[0]!r} as a formula. Rename it."
        )
    usvs = {normalise_name(name): name for name in tracks}
    usv_of = {path: recorded_by(path, usvs) for path in tree.audio.values()}
    # A single track whose name matches no recording must be meant for all of them.
    default_usv = next(iter(tracks)) if len(tracks) == 1 and not any(usv_of.values()) else ""
    rows: list[Sequence[Any]] = []
    skipped = tree.unsupported()
    seconds: defaultdict[AisLabel, float] = defaultdict(float)
    duplicates = find_duplicates(tree.audio.values())
    skipped += (duplicate_remark(*pair) for pair in duplicates.items())
    files = (Recording(path, usv=usv or default_usv) for path, usv in usv_of.items())
    recordings = [
        file for file in with_name_conventions(files, zones) if file.path not in duplicates
    ]
    for recording in with_progress(recordings, len(recordings), "recordings labelled"):
        path, usv = recording.path, recording.usv
        if not ((header := read_header(path)) and header.seconds):
            skipped.append(Remark(str(path), "not readable as audio"))
            continue
        path_cell, zone = _path_cell(path, manifest.parent), recording.convention.zone or ""
        for ais_label, start, end in _segments(recording, header, labeller, tracks.get(usv)):
            label, vessel, nearby, reason = ais_label
            span = f"{start:.3f}".removesuffix(".000"), f"{end:.3f}"
            rows.append((path_cell, label, vessel, " ".join(nearby), usv, *span, reason, zone))
            seconds[ais_label] += end - start
    columns = len(_HEADER) if zones else len(_HEADER) - 1
    _write(manifest, _HEADER[:columns], [row[:columns] for row in rows])
    if (table := manifest.parent / TRACKS).exists():
        log.info("%s is left as it is. Delete it first if it lacks any of these tracks.", table)
    else:
        _write(table, ("usv", "time", "lat", "lon"), list(_fixes(tracks)))
    labelled: defaultdict[str, float] = defaultdict(float)
    unlabelled: defaultdict[str, float] = defaultdict(float)
    for ais_label, total in seconds.items():
        if ais_label.label:
            labelled[ais_label.label] += total
        else:
            unlabelled[ais_label.reason] += total
    return {
        "manifest": str(manifest),
        "labelled_seconds": dict(sorted(labelled.items())),
        "unlabelled_seconds": dict(sorted(unlabelled.items())),
        "vessels": len({ais_label.vessel for ais_label in seconds if ais_label.label} - {""}),
        "damaged_ais_lines": labeller.traffic.damaged,
        "skipped": list(map(asdict, skipped)),
    }


def _segments(
    recording: Recording, header: Header, labeller: Lookout, track: Track | None
) -> Iterator[tuple[AisLabel, float, float]]:
    """Yield each run of clips that share a label, with its start and end in the file."""
    timestamp = recording.timestamp
    time_in_name = timestamp.time if timestamp and timestamp.certain else None
    ends = [*(segment.start for segment in header.segments[1:]), header.seconds]
    for (start, origin), end in zip(header.segments, ends, strict=True):
        origin = time_in_name if origin is None else origin
        if not track:
            yield AisLabel(reason="no track is named for it"), start, end
        elif origin is None:
            ambiguous, missing = "the time in its name is ambiguous", "no start time in its name"
            yield AisLabel(reason=ambiguous if timestamp else missing), start, end
        else:
            edges = np.append(start + SECONDS * np.arange(max(1, (end - start) // SECONDS)), end)
            stop = 0
            for ais_label, clips in groupby(labeller.label_clips(track, origin + edges)):
                first, stop = stop, stop + len(list(clips))
                yield ais_label, float(edges[first]), float(edges[stop])


def _path_cell(path: Location, folder: Path) -> str:
    text = str(path)
    if isinstance(path, Path):
        text = os.path.relpath(path.absolute().parent.resolve() / path.name, folder.resolve())
    # The prefix stops a spreadsheet from running the path as a formula.
    return f"./{text}" if text.startswith(_FORMULA_STARTS) else text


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
