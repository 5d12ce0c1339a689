"""DeepShip (Irfan et al. 2021), with vessel names from its metafiles.

The public part is laid out as Tanker/10.wav and the whole set as Cargo/20171116-22/002044.wav.
The metafiles' ids repeat, restart and drift from the files' own, so they are never used.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hydrofleet.config.settings import DataSettings
from hydrofleet.data.recording import Listing, Recording, Remark
from hydrofleet.data.tree import Tree, duration
from hydrofleet.storage.locations import Location
from hydrofleet.tables.sheets import read_lines
from hydrofleet.util.names import normalise_name, tidy_name

DATED_FOLDER = re.compile(r"(\d{8})[a-z]?-(\d+)")
_CLASSES = {"cargo", "passenger", "passengership", "tanker", "tug"}
_ROW = re.compile(r"\s*\d+\s*,\s*\d+\s*,(.+),\s*(\d{8})\s*,\s*(\d{1,6})\s*,\s*(\d{1,9})\s*(,.*)?")
_DRIFT_ROWS = 3
_DRIFT_SECONDS = 600


@dataclass(frozen=True)
class _Row:
    vessel: str
    date: str
    time: int  # seconds into the day
    seconds: int

    def lasts(self, seconds: float | None) -> bool:
        return seconds is not None and abs(self.seconds - seconds) < 1


def fits(tree: Tree) -> bool:
    dated = (
        len(parts) > 2
        and normalise_name(parts[-3]) in _CLASSES
        and DATED_FOLDER.fullmatch(parts[-2])
        for parts in tree.audio
    )
    return bool(_metafiles(tree)) or any(dated)


def read(tree: Tree, settings: DataSettings) -> Listing:
    listing, metafiles = Listing("deepship", tree.root), _metafiles(tree)
    classes: defaultdict[str, list[Location]] = defaultdict(list)
    for parts, path in tree.audio.items():
        folders = [tree.root.name, *parts[:-1]]
        class_folders = [name for name in folders if normalise_name(name) in _CLASSES]
        classes[class_folders[-1] if class_folders else "".join(parts[:-1][:1])].append(path)
    for label, paths in classes.items():
        metafile = metafiles.get(_class_of(label))
        rows = _read_rows(metafile, listing) if metafile else []
        numbered = [path for path in paths if path.stem.isdecimal() and not _date(path)]
        vessels = _vessels_by_order(numbered, rows) | {
            path: _vessel_by_date(path, rows) for path in paths if _date(path)
        }
        for path in paths:
            listing.recordings.append(Recording(path, label, vessels.get(path, "")))
            if normalise_name(label) in _CLASSES and not vessels.get(path):
                reason = "its class has no metafile"
                if metafile:
                    reason = f"no one row of {metafile.name} fits it"
                listing.flagged.append(Remark(str(path), f"{reason}, so its vessel is not known"))
    return listing


def _class_of(name: str) -> str:
    return normalise_name(name).removesuffix("ship")


def _metafiles(tree: Tree) -> dict[str, Location]:
    named = (
        (re.fullmatch(r"([a-z]+)[-_]metafile(\.\w+)?", path.name.lower()), path)
        for path in tree.files.values()
    )
    return {_class_of(match[1]): path for match, path in named if match and match[1] in _CLASSES}


def _read_rows(metafile: Location, listing: Listing) -> list[_Row]:
    rows = []
    for number, line in enumerate(read_lines(metafile), 1):
        if match := _ROW.fullmatch(re.sub(r"[;\t]", ",", line.strip()).replace('"', "")):
            rows.append(
                _Row(tidy_name(match[1]), match[2], _seconds_into_day(match[3]), int(match[4]))
            )
        elif line.strip(", \t"):
            listing.flagged.append(Remark(str(metafile), f"row {number} cannot be read"))
    return list(dict.fromkeys(rows))


def _seconds_into_day(text: str) -> int:
    value = int(text)
    return value // 10_000 * 3_600 + value // 100 % 100 * 60 + value % 100


def _date(path: Location) -> str:
    match = DATED_FOLDER.fullmatch(path.parent.name)
    return match[1] if match else ""


def _vessel_by_date(path: Location, rows: Sequence[_Row]) -> str:
    seconds = duration(path) if rows else None
    fitting = [row for row in rows if row.date == _date(path) and row.lasts(seconds)]
    if re.fullmatch(r"\d{6}", path.stem):
        time = _seconds_into_day(path.stem)
        near = [row for row in fitting if abs(row.time - time) <= _DRIFT_SECONDS]
        fitting = [row for row in near if row.time == time] or near
    return _only({row.vessel for row in fitting})


def _vessels_by_order(paths: Sequence[Location], rows: Sequence[_Row]) -> dict[Location, str]:
    """Align files with rows, in order. A file gets a vessel if all best alignments agree."""
    pairs = []
    for path in sorted(paths, key=lambda path: int(path.stem)) if rows else ():
        number, seconds = int(path.stem), duration(path)
        near = range(max(0, number - 1 - _DRIFT_ROWS), min(len(rows), number + _DRIFT_ROWS))
        pairs += [(number, place, path) for place in near if rows[place].lasts(seconds)]
    before = _chain_lengths([(number, place) for number, place, _ in pairs])
    after = _chain_lengths([(-number, -place) for number, place, _ in reversed(pairs)])[::-1]
    candidates = defaultdict(set)
    for (_, place, path), up, down in zip(pairs, before, after, strict=True):
        if up + down - 1 == max(before):
            candidates[path].add(rows[place].vessel)
    return {path: _only(vessels) for path, vessels in candidates.items()}


def _chain_lengths(pairs: Sequence[tuple[int, int]]) -> list[int]:
    """For each pair, the length of the longest chain up to it in which both numbers rise."""
    lengths: list[int] = []
    for first, second in pairs:
        earlier = (n for (a, b), n in zip(pairs, lengths, strict=False) if a < first and b < second)
        lengths.append(1 + max(earlier, default=0))
    return lengths


def _only(vessels: set[str]) -> str:
    return vessels.pop() if len(vessels) == 1 else ""
