"""Telling which layout DATA has."""

from pathlib import Path

from hydrofleet.audio import SUFFIXES
from hydrofleet.data.folder import read_folder
from hydrofleet.data.manifest import read_manifest
from hydrofleet.data.recording import Listing, unify_spellings
from hydrofleet.errors import UserError


def list_recordings(data: Path) -> Listing:
    """The recordings of a manifest, of a folder's `manifest.csv`, or of its class folders."""
    if not data.exists():
        raise UserError(f"{data} does not exist. Give a folder of recordings or a manifest.")
    if data.is_file() and data.suffix.lower() in SUFFIXES:
        raise UserError(f"{data} is one recording. Give a folder of them, or a manifest.")
    if data.is_dir():
        data = next((p for p in sorted(data.iterdir()) if p.name.lower() == "manifest.csv"), data)
    listing = read_folder(data) if data.is_dir() else read_manifest(data)
    if not listing.recordings:
        raise UserError(
            f"No recordings in {data}. Put WAV, FLAC, OGG, MP3 or AIFF files in one sub-folder "
            "per class, or list them in a manifest."
        )
    return Listing(unify_spellings(listing.recordings), listing.skipped)
