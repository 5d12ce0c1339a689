"""Published splits: lists of files, or a table with a column that gives each file's split."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from hydrofleet.config.modality import AUDIO
from hydrofleet.config.settings import SplitSettings
from hydrofleet.data.labels.manifest import COLUMNS, parse_split
from hydrofleet.data.layouts.deepship import DATED_FOLDER
from hydrofleet.data.recording import SPLITS, Listing, Remark, Split
from hydrofleet.data.tree import Parts
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location, locate
from hydrofleet.tables.sheets import read_lines
from hydrofleet.tables.table import Row, read_table
from hydrofleet.util.names import normalise_name

# A label may follow the file's name on a line.
_FILE = re.compile(
    rf"(.+?({'|'.join(map(re.escape, AUDIO.suffixes))}))([\"\s,;].*)?", re.IGNORECASE
)


def apply_split_lists(listing: Listing, settings: SplitSettings) -> Listing:
    """Apply the lists. If one is for training, labelled recordings in no list are left out."""
    entries = list(_entries(settings))
    if not entries:
        return listing
    # An entry may have fewer folders than the recording's path, or more.
    by_ending: defaultdict[Parts, set[Location]] = defaultdict(set)
    by_whole = {}
    for recording in listing.recordings:
        parts = _comparable(str(recording.path).removeprefix(f"{listing.root}/"))
        by_whole[parts] = recording.path
        for first in range(len(parts)):
            by_ending[parts[first:]].add(recording.path)
    splits: defaultdict[Location, set[Split]] = defaultdict(set)
    missing = []
    for row, split in entries:
        wanted = _comparable(row["path"])
        endings = (wanted[first:] for first in range(len(wanted)))
        longest = [by_whole[ending] for ending in endings if ending in by_whole][:1]
        matches = longest or sorted(by_ending.get(wanted, ()), key=str)
        if len(matches) > 1:
            reason = f"{row['path']} may be {matches[0]} or {matches[1]}"
            raise row.problem(f"{reason}. Give its folder too.")
        if matches:
            splits[matches[0]].add(split)
        else:
            missing.append(row)
    if not splits:
        raise UserError(
            f"{missing[0].table} names no file here. It begins with {missing[0]['path']}."
        )
    if missing:
        reason = f"{len(missing)} of the split's files are not here, such as {missing[0]['path']}"
        listing.flagged.append(Remark(str(missing[0].table), reason))
    return _with_splits(listing, splits, complete=any(split == "train" for _, split in entries))


def _with_splits(
    listing: Listing, splits: dict[Location, set[Split]], *, complete: bool
) -> Listing:
    recordings = []
    for recording in listing.recordings:
        listed = sorted(splits.get(recording.path, ()), key=SPLITS.index)
        if len(listed) > 1:
            reason = f"the split has it in {' and '.join(listed)}; it is used for {listed[0]} only"
            listing.flagged.append(Remark(str(recording.path), reason))
        if listed or not recording.label:
            recordings.append(replace(recording, split=listed[0] if listed else None))
        elif complete:
            listing.skipped.append(Remark(str(recording.path), "not in the given split"))
        else:
            recordings.append(replace(recording, split="train"))
    return replace(listing, recordings=recordings)


def _entries(settings: SplitSettings) -> Iterator[tuple[Row, Split]]:
    lists = settings.train_list, settings.val_list, settings.test_list
    for split, name in zip(SPLITS, lists, strict=True):
        if not name:
            continue
        path = locate(name)
        entries = [
            (Row(path, number, {"path": match[1]}), split)
            for number, line in enumerate(read_lines(path), 1)
            if (match := _FILE.fullmatch(line.strip(' \t"')))
        ]
        if not entries:
            raise UserError(f"{name} names no audio files. Put one on each line.")
        yield from entries
    if settings.table:
        columns = {"path": COLUMNS["path"], "split": (settings.column,)}
        for row in read_table(locate(settings.table), columns, required=columns):
            # One published table has "train+test".
            for text in row["split"].split("+"):
                if stated := parse_split(replace(row, cells={"split": text}), "split"):
                    yield row, stated


def _comparable(path: str) -> Parts:
    """A path's parts, made equal for DeepShip's two layouts and its two passenger names."""
    names = (normalise_name(part) for part in re.split(r"[\\/]", path))
    parts = [name.replace("passengership", "passenger") for name in names if name not in ("", ".")]
    parts = parts or [""]
    dated = len(parts) > 1 and DATED_FOLDER.fullmatch(parts[-2])
    if dated and parts[-1].startswith(f"{dated[2]}."):
        del parts[-2]
    return tuple(parts)
