"""The folder layout: sub-folders name the classes, unless label tables lie beside the audio."""

from dataclasses import replace

from hydrofleet.config.modality import AUDIO
from hydrofleet.config.settings import DataSettings
from hydrofleet.data.labels.label_tables import read_label_tables, stretches
from hydrofleet.data.labels.unsure import is_unsure
from hydrofleet.data.recording import Listing, Recording, Remark
from hydrofleet.data.tree import Parts, Tree, duration
from hydrofleet.timestamps.file_names import is_date
from hydrofleet.util.names import normalise_name


def fits(tree: Tree) -> bool:
    """It has no mark. It is what a folder has when no other layout fits."""
    return False


def read(tree: Tree, settings: DataSettings) -> Listing:
    listing = Listing("folders", tree.root)
    selections = read_label_tables(tree, listing) if tree.modality is AUDIO else {}
    folders = {
        parts: _class_folder(parts[path in tree.splits :])
        for parts, path in tree.recordings.items()
    }
    # A folder of files that tables label is only a folder, unless the tables use its name too.
    labels = {normalise_name(own.label) for table in selections.values() for own in table}
    plain = {
        folders[parts]
        for parts, table in selections.items()
        if not all(is_unsure(selection.label) for selection in table)
    }
    for parts, path in tree.recordings.items():
        label = (
            ""
            if folders[parts] in plain and normalise_name(folders[parts]) not in labels
            else folders[parts]
        )
        whole = Recording(path, label)
        if label != folders[parts] and parts not in selections:
            reason = "tables label some files in it, so it is no class and the rest are unlabelled"
            listing.flagged.append(Remark(str(tree.root / parts[0]), reason))
        if parts in selections and (seconds := duration(path)):
            table = [replace(own, label=own.label or label) for own in selections[parts]]
            listing.recordings.extend(stretches(whole, table, seconds, listing))
        else:
            listing.recordings.append(whole)
    return listing


def _class_folder(parts: Parts) -> str:
    return parts[0] if len(parts) > 1 and not is_date(parts[0]) else ""
