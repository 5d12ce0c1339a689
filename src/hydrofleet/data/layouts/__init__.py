"""Layouts: the ways in which a data set says what its recordings are."""

from collections.abc import Callable
from dataclasses import replace

from hydrofleet.data.layouts import deepship, folders, shipsear
from hydrofleet.data.layouts.label_tables import label_tables_in
from hydrofleet.data.layouts.manifest import OnlyPredictions, read_manifest
from hydrofleet.data.layouts.reviews import apply_reviews
from hydrofleet.data.layouts.split_lists import apply_split_lists
from hydrofleet.data.layouts.tree import INDEX, Tree
from hydrofleet.data.recording import Listing, Remark, unify_spellings
from hydrofleet.data.unsure import clear_unsure_labels
from hydrofleet.data.zones import with_namings
from hydrofleet.errors import UserError
from hydrofleet.fleet import file as fleet_file
from hydrofleet.locations import Location, address_of, is_file, locate
from hydrofleet.modality import AUDIO, IMAGES, MEDIA_SUFFIXES, Modality
from hydrofleet.settings import Data, Recipe

# For a folder without a manifest: how to know each layout, and how to read it. The first wins.
LAYOUTS: dict[str, tuple[Callable[[Tree], bool], Callable[[Tree, Data], Listing]]] = {
    "deepship": (deepship.fits, deepship.read),
    "shipsear": (shipsear.fits, shipsear.read),
    "folders": (lambda tree: True, folders.read),
}


def list_recordings(data: Location, recipe: Recipe) -> Listing:
    """The recordings of a manifest, of a folder's own manifest, of a folder, or of a fleet."""
    read = _read_fleet if is_fleet_file(data) else _read
    listing = read(data, recipe.data)
    apply_reviews(listing, recipe.data.review, recipe.data.classes)
    recordings = with_namings(unify_spellings(listing.recordings), recipe.data.zone or ())
    listing = replace(listing, recordings=recordings)
    return apply_split_lists(listing, recipe.split)


def is_fleet_file(data: Location) -> bool:
    return data.suffix.lower() in fleet_file.SUFFIXES and is_file(data)


def _read_fleet(path: Location, settings: Data) -> Listing:
    fleet = fleet_file.read_fleet(path)
    listing = Listing("fleet", path.parent)
    for usv in fleet.usvs:
        if usv.data:
            own = _read(locate(usv.data.replace("\\", "/"), path.parent), settings)
            if address_of(own.root) != address_of(listing.root):
                apply_reviews(own, None, settings.classes)
                listing.reviewed.update(own.reviewed)
            listing.recordings.extend(replace(r, usv=r.usv or usv.name) for r in own.recordings)
            listing.skipped.extend(own.skipped)
            listing.flagged.extend(own.flagged)
    if not listing.recordings:
        raise UserError(f"{path} gives no USV any data. Add some, or use DATA --fleet {path}.")
    return listing


def _read(data: Location, settings: Data) -> Listing:
    if is_file(data):
        if data.suffix.lower() in MEDIA_SUFFIXES:
            raise UserError(f"{data} is one recording. Give a folder of them, or a manifest.")
        listing = read_manifest(data, None)
    elif data.is_dir():
        listing = _read_folder(Tree.scan(data), settings)
    else:
        raise UserError(f"Nothing is at {data}. Give a folder of recordings or a manifest.")
    if not listing.recordings:
        lost = listing.skipped
        cause = f" ({lost[0].path}: {lost[0].reason})" if lost else ""
        raise UserError(
            f"No recordings in {data}{cause}. Put WAV, FLAC, OGG, MP3 or AIFF files, or "
            "images, in one sub-folder per class, or list them in a manifest."
        )
    clear_unsure_labels(listing)
    return listing


def _read_folder(tree: Tree, settings: Data) -> Listing:
    if tree.rounds and ((INDEX,) in tree.files or not tree.recordings):
        raise UserError(
            f"{tree.root} holds excerpts for review. Give the data that they came from as DATA, "
            f"with --set data.review={tree.root}."
        )
    if settings.layout == "auto" and (manifest := tree.manifest()):
        try:
            listing = read_manifest(manifest, tree)
        except OnlyPredictions:
            listing = _read_layout(tree, settings)
            listing.skipped.append(Remark(str(manifest), "holds predictions, which are no labels"))
        else:
            reason = f"not read, as {manifest.name} gives the labels. Or set data.layout=folders"
            tables = (table for table in label_tables_in(tree) if table != manifest)
            listing.skipped.extend(Remark(str(table), reason) for table in tables)
    else:
        listing = _read_layout(tree, settings)
    listing.skipped.extend(tree.unsupported())
    listing.rounds.extend(tree.rounds)
    return listing


def _read_layout(tree: Tree, settings: Data) -> Listing:
    fitting = (name for name, (fits, _) in LAYOUTS.items() if fits(tree))
    _, read = LAYOUTS[next(fitting) if settings.layout == "auto" else settings.layout]
    listing = read(tree, settings)
    listing.recordings[:] = [
        replace(recording, split=tree.sides.get(recording.path)) for recording in listing.recordings
    ]
    return listing
