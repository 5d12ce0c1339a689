"""The folder layout: sub-folders name the classes, unless label tables lie beside the audio."""

import re
from dataclasses import replace

from hydrofleet.data.layouts.label_tables import read_label_tables, stretches
from hydrofleet.data.layouts.tree import Parts, Tree, duration
from hydrofleet.data.recording import SIDE_NAMES, Listing, Recording, Side, fold, is_blank
from hydrofleet.settings import Data

# A recorder's folder for one day names no class.
_DATE = re.compile(r"(19|20)\d\d[-_.]?\d\d([-_.]?\d\d([-_.T ]?\d+Z?)?)?")


def read(tree: Tree, settings: Data) -> Listing:
    listing = Listing("folders", tree.root)
    selections = read_label_tables(tree, listing.skipped)
    tops = {fold(parts[0]) for parts in tree.audio if len(parts) > 1 and not is_blank(parts[0])}
    by_side = bool(tops) and tops <= SIDE_NAMES.keys()
    places = {parts: _place(parts, by_side) for parts in tree.audio}
    # A folder of files that tables label is only a folder, unless the tables use its name too.
    labels = {fold(own.label) for table in selections.values() for own in table}
    plain = {
        places[parts][0] for parts, table in selections.items() if any(own.label for own in table)
    }
    for parts, path in tree.audio.items():
        folder, side = places[parts]
        label = "" if folder in plain and fold(folder) not in labels else folder
        whole = Recording(path, label, split=side)
        if parts in selections and (seconds := duration(path)):
            table = [replace(own, label=own.label or label) for own in selections[parts]]
            listing.recordings.extend(stretches(whole, table, seconds, listing))
        else:
            listing.recordings.append(whole)
    return listing


def _place(parts: Parts, by_side: bool) -> tuple[str, Side | None]:
    """The class and the side that a file's folders give it: CLASS/... or SIDE/CLASS/..."""
    folders, side = parts[:-1], None
    if by_side and folders and (side := SIDE_NAMES.get(fold(folders[0]))):
        folders = folders[1:]
    return folders[0] if folders and not _DATE.fullmatch(folders[0]) else "", side
