"""Listing a data set's recordings and their labels, from a manifest, a folder or a fleet file."""

from dataclasses import replace

from hydrofleet.config.modality import MEDIA_SUFFIXES
from hydrofleet.config.settings import DataSettings, Recipe
from hydrofleet.data.labels.label_tables import label_tables_in
from hydrofleet.data.labels.manifest import OnlyPredictions, read_manifest
from hydrofleet.data.labels.reviews import apply_reviews
from hydrofleet.data.labels.unsure import clear_unsure_labels
from hydrofleet.data.recording import (
    Listing,
    Remark,
    first_cause,
    unify_spellings,
    with_name_conventions,
)
from hydrofleet.data.splitting.published import apply_split_lists
from hydrofleet.data.tree import INDEX, Tree
from hydrofleet.errors import UserError
from hydrofleet.fleet import file as fleet_file
from hydrofleet.storage.locations import Location, address_of, is_file, locate
from hydrofleet.util.plugins import load_plugin, plugin_names


def list_recordings(data: Location, recipe: Recipe) -> Listing:
    """`data` is a manifest, a folder (which may hold a manifest) or a fleet file."""
    read = _read_fleet if is_fleet_file(data) else _read
    listing = read(data, recipe.data)
    apply_reviews(listing, recipe.data.review, recipe.data.classes)
    recordings = with_name_conventions(unify_spellings(listing.recordings), recipe.data.zone or ())
    return apply_split_lists(replace(listing, recordings=recordings), recipe.split)


def is_fleet_file(data: Location) -> bool:
    return data.suffix.lower() in fleet_file.SUFFIXES and is_file(data)


def _read_fleet(path: Location, settings: DataSettings) -> Listing:
    fleet = fleet_file.read_fleet(path)
    listing = Listing("fleet", path.parent)
    for usv in fleet.usvs:
        if usv.data:
            part = _read(locate(usv.data.replace("\\", "/"), path.parent), settings)
            if address_of(part.root) != address_of(listing.root):
                apply_reviews(part, None, settings.classes)
                listing.reviewed.update(part.reviewed)
            listing.recordings.extend(
                replace(item, usv=item.usv or usv.name) for item in part.recordings
            )
            listing.skipped.extend(part.skipped)
            listing.flagged.extend(part.flagged)
    if not listing.recordings:
        raise UserError(f"{path} gives no USV any data. Add some, or use DATA --fleet {path}.")
    return listing


def _read(data: Location, settings: DataSettings) -> Listing:
    if is_file(data):
        if data.suffix.lower() in MEDIA_SUFFIXES:
            raise UserError(f"{data} is one recording. Give a folder of them, or a manifest.")
        listing = read_manifest(data, None)
    elif data.is_dir():
        listing = _read_folder(Tree.scan(data), settings)
    else:
        raise UserError(f"Nothing is at {data}. Give a folder of recordings or a manifest.")
    if not listing.recordings:
        cause = first_cause(listing.skipped)
        raise UserError(
            f"No recordings in {data}{cause}. Put WAV, FLAC, OGG, MP3 or AIFF files, or "
            "images, in one sub-folder per class, or list them in a manifest."
        )
    clear_unsure_labels(listing)
    return listing


def _read_folder(tree: Tree, settings: DataSettings) -> Listing:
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


def _read_layout(tree: Tree, settings: DataSettings) -> Listing:
    layouts = {name: load_plugin("data.layouts", name) for name in plugin_names("data.layouts")}
    fitting = (name for name, layout in layouts.items() if layout.fits(tree))
    chosen = next(fitting, "folders") if settings.layout == "auto" else settings.layout
    listing: Listing = layouts[chosen].read(tree, settings)
    listing.recordings[:] = [
        replace(recording, split=tree.splits.get(recording.path))
        for recording in listing.recordings
    ]
    return listing
