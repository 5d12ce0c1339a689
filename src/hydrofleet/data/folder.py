"""The folder layout: sub-folders name the classes, and `unlabelled/` holds the rest."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from hydrofleet.audio import SUFFIXES
from hydrofleet.data.recording import Listing, Recording, Skipped

_UNSUPPORTED = {".m4a", ".aac", ".wma", ".sud", ".mp4", ".wv"}


def class_files(root: Path, suffixes: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Every visible file with one of `suffixes`, with the top folder it is in ("" if none)."""
    for folder, children, names in os.walk(root, followlinks=True):
        here = Path(folder)
        above = {parent.resolve() for parent in (here, *here.parents)}
        children[:] = sorted(
            child
            for child in children
            # A link to a folder above would never end.
            if not child.startswith((".", "__MACOSX")) and (here / child).resolve() not in above
        )
        top = here.relative_to(root).parts[:1]
        for name in sorted(names):
            if not name.startswith(".") and Path(name).suffix.lower() in suffixes:
                yield "".join(top), here / name


def read_folder(root: Path) -> Listing:
    listing = Listing([])
    for label, path in class_files(root, SUFFIXES | _UNSUPPORTED):
        if path.suffix.lower() in SUFFIXES:
            listing.recordings.append(Recording(path, label=label))
        else:
            listing.skipped.append(Skipped(str(path), "not a supported format; convert it to WAV"))
    return listing
