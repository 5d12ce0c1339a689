"""Raven selection tables and Audacity label tracks that lie beside the audio."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, product

from hydrofleet.config.clip import SECONDS
from hydrofleet.data.labels import audacity, raven
from hydrofleet.data.labels.audio_paths import AudioPaths
from hydrofleet.data.labels.selection import Selection
from hydrofleet.data.recording import Listing, Recording, Remark
from hydrofleet.data.tree import INDEX, Parts, Tree
from hydrofleet.storage.locations import Location
from hydrofleet.storage.outputs import has_checksum, is_unchanged
from hydrofleet.tables.sheets import read_head
from hydrofleet.util.names import normalise_name

_ENDING = re.compile(
    r"(\.table\.\d+)?(\.selections|[._ -](labels?|annotations?))?\.\w+$", re.IGNORECASE
)


def read_label_tables(tree: Tree, listing: Listing) -> dict[Parts, list[Selection]]:
    """Each audio file's selections. A table's name begins with the name of its audio file."""
    audio = AudioPaths(tree)
    selections: defaultdict[Parts, list[Selection]] = defaultdict(list)
    for parts, table in _candidates(tree):
        by_path = defaultdict(list)
        for path, selection in _read(table, listing, in_round=(INDEX,) in tree.files):
            by_path[path or _ENDING.sub("", table.name)].append(selection)
        for path, owners in audio.find(by_path, parts[:-1]).items():
            for owner, selection in product(owners, by_path[path]):
                for file, part in audio.by_file(selection, owner).items():
                    selections[file].append(part)
            if not owners:
                reason = f"labels {path!r}, which is no one file here. Name it for its audio"
                listing.skipped.append(Remark(str(table), reason))
    return dict(selections)


def label_tables_in(tree: Tree) -> Iterator[Location]:
    for _, table in _candidates(tree):
        head = read_head(table)
        if _is_raven(table, head) or _audacity_title(table, head) is not None:
            yield table


def _candidates(tree: Tree) -> Iterator[tuple[Parts, Location]]:
    endings = ".txt", ".csv", ".tsv", ".selections.xlsx"
    return (item for item in tree.files.items() if item[1].name.lower().endswith(endings))


def _is_raven(table: Location, head: str) -> bool:
    return raven.is_table(head) or bool(head and ".selections." in table.name.lower())


def _audacity_title(table: Location, head: str) -> int | None:
    title = audacity.title_lines(head) if table.suffix.lower() == ".txt" else None
    return None if title and _is_raven(table, head) else title


def _read(table: Location, listing: Listing, *, in_round: bool) -> Iterator[tuple[str, Selection]]:
    """A table's selections, each with any file that it names. Other text files yield nothing."""
    head = read_head(table)
    if (title := _audacity_title(table, head)) is None:
        yield from raven.read(table, listing) if _is_raven(table, head) else ()
    elif _is_predicted(table, in_round=in_round):
        reason = (
            "is as predict writes it, and predictions are no labels. Once a person has checked "
            "it, export it from Audacity"
        )
        listing.skipped.append(Remark(str(table), reason))
    else:
        yield from (("", selection) for selection in audacity.read(table, title))


def _is_predicted(table: Location, *, in_round: bool) -> bool:
    """Whether `predict` wrote the table. Audacity's format has no field that could record it."""
    if has_checksum(table):
        return is_unchanged(table)
    # `review` writes its times as `predict` does.
    return not in_round and audacity.looks_predicted(table)


def cut_into_segments(
    whole: Recording, table: Sequence[Selection], seconds: float, listing: Listing
) -> Iterator[Recording]:
    """Cut a file at its selections. Gaps, and parts where selections disagree, are unlabelled."""
    usable = [item for item in dict.fromkeys(table) if _is_usable(item, whole, seconds, listing)]
    channels = sorted({selection.channel for selection in usable})
    named: list[Recording] = []
    for channel in channels:
        # Raven writes 1 unless told otherwise, so a table of nothing else chooses no channel.
        source = whole if channels == [1] else replace(whole, channel=channel)
        selections = [selection for selection in usable if selection.channel == channel]
        named += _named_segments(source, selections, seconds, listing)
    reached = 0.0
    for segment in [*sorted(named, key=lambda item: item.start), None]:
        start = segment.start if segment else seconds
        if start - reached >= min(SECONDS, seconds):
            yield replace(whole, label="", vessel="", start=reached, end=start)
        if segment:
            reached = max(reached, segment.end or seconds)
            yield segment


def _is_usable(selection: Selection, whole: Recording, seconds: float, listing: Listing) -> bool:
    path, label = str(whole.path), f"the label at {selection.start:g} s"
    if selection.end == selection.start or selection.start >= seconds:
        kind = "a point in time" if selection.end == selection.start else "past the end"
        listing.skipped.append(Remark(path, f"{label} is {kind}"))
        return False
    if selection.end > seconds + SECONDS:
        listing.flagged.append(Remark(path, f"{label} runs on past this file, and stops with it"))
    return True


def _named_segments(
    whole: Recording, table: Sequence[Selection], seconds: float, listing: Listing
) -> Iterator[Recording]:
    """The segments in which the selections agree on a class, a vessel or both."""
    changes: defaultdict[float, Counter[tuple[str, str]]] = defaultdict(Counter)
    for selection in table:
        changes[selection.start][selection.label, selection.vessel] += 1
        changes[min(selection.end, seconds)][selection.label, selection.vessel] -= 1
    active: Counter[tuple[str, str]] = Counter()
    pieces = []
    for start, end in pairwise(sorted(changes)):
        active += changes[start]
        # One selection may give the class, and another the vessel.
        names = [{label for label, _ in active} - {""}, {vessel for _, vessel in active} - {""}]
        if any(len(set(map(normalise_name, spellings))) > 1 for spellings in names):
            reason = f"labels disagree from {start:g} to {end:g} s, which is left unlabelled"
            listing.flagged.append(Remark(str(whole.path), reason))
            names = [set(), set()]
        pieces.append(([min(spellings, default="") for spellings in names], start, end))
    for _, run in groupby(pieces, key=lambda piece: list(map(normalise_name, piece[0]))):
        joined = list(run)
        (label, vessel), start, _ = joined[0]
        end = joined[-1][2]
        if vessel and not label:
            reason = f"{vessel} has no class from {start:g} to {end:g} s, which is left unlabelled"
            listing.flagged.append(Remark(str(whole.path), reason))
        if label or (vessel and end - start >= min(SECONDS, seconds)):
            yield replace(whole, label=label, vessel=vessel, start=start, end=end)
