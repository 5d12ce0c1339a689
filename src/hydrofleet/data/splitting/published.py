"""Published splits: lists of files, or a table with a column of sides."""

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

# A line may go on with a label after the file's name.
_FILE = re.compile(
    rf"(.+?({'|'.join(map(re.escape, AUDIO.suffixes))}))([\"\s,;].*)?", re.IGNORECASE
)


def apply_split_lists(listing: Listing, settings: SplitSettings) -> Listing:
    """If the lists name the training side, labelled recordings that they omit are left out."""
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
    sides: defaultdict[Location, set[Split]] = defaultdict(set)
    missing = []
    for row, side in entries:
        wanted = _comparable(row["path"])
        endings = (wanted[first:] for first in range(len(wanted)))
        longest = [by_whole[ending] for ending in endings if ending in by_whole][:1]
        found = longest or sorted(by_ending.get(wanted, ()), key=str)
        if len(found) > 1:
            raise row.problem(
                f"{row['path']} may be {found[0]} or {found[1]}. Give its folder too."
            )
        if found:
            sides[found[0]].add(side)
        else:
            missing.append(row)
    if not sides:
        raise UserError(
            f"{missing[0].table} names no file here. It begins with {missing[0]['path']}."
        )
    if missing:
        reason = f"{len(missing)} of the split's files are not here, such as {missing[0]['path']}"
        listing.flagged.append(Remark(str(missing[0].table), reason))
    return _with_sides(listing, sides, complete=any(side == "train" for _, side in entries))


def _with_sides(listing: Listing, sides: dict[Location, set[Split]], *, complete: bool) -> Listing:
    recordings = []
    for recording in listing.recordings:
        own = sorted(sides.get(recording.path, ()), key=SPLITS.index)
        if len(own) > 1:
            reason = f"the split has it in {' and '.join(own)}; it is used for {own[0]} only"
            listing.flagged.append(Remark(str(recording.path), reason))
        if own or not recording.label:
            recordings.append(replace(recording, split=own[0] if own else None))
        elif complete:
            listing.skipped.append(Remark(str(recording.path), "not in the given split"))
        else:
            recordings.append(replace(recording, split="train"))
    return replace(listing, recordings=recordings)


def _entries(settings: SplitSettings) -> Iterator[tuple[Row, Split]]:
    for side, name in zip(
        SPLITS, (settings.train_list, settings.val_list, settings.test_list), strict=True
    ):
        if name:
            lines = enumerate(read_lines(locate(name)), 1)
            files = [
                (number, match)
                for number, line in lines
                if (match := _FILE.fullmatch(line.strip(' \t"')))
            ]
            if not files:
                raise UserError(f"{name} names no audio files. Put one on each line.")
            yield from (
                (Row(locate(name), number, {"path": match[1]}), side) for number, match in files
            )
    if settings.table:
        columns = {"path": COLUMNS["path"], "split": (settings.column,)}
        for row in read_table(locate(settings.table), columns, required=columns):
            # One published table has "train+test".
            for text in row["split"].split("+"):
                if given := parse_split(replace(row, cells={"split": text}), "split"):
                    yield row, given


def _comparable(path: str) -> Parts:
    """A path's parts, alike in DeepShip's two layouts and its passenger folder's two names."""
    parts = [
        normalise_name(part).replace("passengership", "passenger")
        for part in re.split(r"[\\/]", path)
    ]
    parts = [part for part in parts if part not in ("", ".")] or [""]
    dated = len(parts) > 1 and DATED_FOLDER.fullmatch(parts[-2])
    if dated and parts[-1].startswith(f"{dated[2]}."):
        del parts[-2]
    return tuple(parts)
