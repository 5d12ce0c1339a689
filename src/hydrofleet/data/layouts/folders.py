"""The folder layout: sub-folders name the classes, unless label tables lie beside the audio."""

from dataclasses import replace

from hydrofleet.config.modality import AUDIO
from hydrofleet.config.settings import DataSettings
from hydrofleet.data.labels.label_tables import cut_into_segments, read_label_tables
from hydrofleet.data.labels.unsure import is_unsure
from hydrofleet.data.recording import Listing, Recording, Remark
from hydrofleet.data.tree import Parts, Tree, duration
from hydrofleet.timestamps.file_names import is_date
from hydrofleet.util.names import normalise_name


def fits(tree: Tree) -> bool:
    """This layout is never detected. It is the default for a folder that no other layout fits."""
    return False


def read(tree: Tree, settings: DataSettings) -> Listing:
    listing = Listing("folders", tree.root)
    selections = read_label_tables(tree, listing) if tree.modality is AUDIO else {}
    folders = {
        parts: _class_folder(parts[1:] if path in tree.splits else parts)
        for parts, path in tree.recordings.items()
    }
    # A folder in which tables label files is not a class, unless the tables use its name too.
    labels = {normalise_name(item.label) for table in selections.values() for item in table}
    not_classes = {
        folders[parts]
        for parts, table in selections.items()
        if normalise_name(folders[parts]) not in labels
        and not all(is_unsure(selection.label) for selection in table)
    }
    for parts, path in tree.recordings.items():
        label = "" if folders[parts] in not_classes else folders[parts]
        whole = Recording(path, label)
        if label != folders[parts] and parts not in selections:
            reason = "tables label some files in it, so it is no class and the rest are unlabelled"
            listing.flagged.append(Remark(str(tree.root / parts[0]), reason))
        if parts in selections and (seconds := duration(path)):
            table = [replace(item, label=item.label or label) for item in selections[parts]]
            listing.recordings.extend(cut_into_segments(whole, table, seconds, listing))
        else:
            listing.recordings.append(whole)
    return listing


def _class_folder(parts: Parts) -> str:
    return parts[0] if len(parts) > 1 and not is_date(parts[0]) else ""
