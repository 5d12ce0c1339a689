"""Caching a USV's part of a bundle on board, so that the USV can start with no link to shore."""

import atexit
import shutil
import tempfile
from pathlib import Path

from hydrofleet.bundle.metadata import (
    FUSION,
    METADATA,
    NETWORK,
    NOVELTY,
    SENDER,
    BundleMetadata,
    read_metadata,
)
from hydrofleet.errors import UserError
from hydrofleet.inference.golden_sample import CLIP, LABEL
from hydrofleet.inference.predictor import needs_torch
from hydrofleet.storage.formats import digest
from hydrofleet.storage.s3 import S3Path
from hydrofleet.storage.store import Store
from hydrofleet.storage.writing import can_make

_CACHED_MODELS = 5  # earlier models stay, so that a rollback needs no link either


def fetch_usv_files(source: S3Path, usv: str | None, cache: Store) -> Path:
    name = f"models/{digest(str(source), usv and usv.casefold())}"
    if not can_make(cache.path("models")):  # a read-only cache cannot take a new model
        if cache.has(name) and _is_intact(cache.path(name), usv):
            return cache.path(name)
        cache = Store(Path(tempfile.mkdtemp(prefix="hydrofleet-")))
        atexit.register(shutil.rmtree, cache.root, ignore_errors=True)
    if cache.has(name) and not _is_intact(cache.path(name), usv):
        shutil.rmtree(cache.path(name))
    if not cache.has(name):
        if not (source / METADATA).is_file():
            raise UserError(f"{source} holds no {METADATA}, so it is not a model's address.")
        with cache.writing(name) as folder:
            folder.mkdir()
            (source / METADATA).download(folder / METADATA)
            metadata = read_metadata(folder)
            for file in _needed_files(metadata, usv):
                (source / file).download(folder / file)
                metadata.verified(folder / file)
    cache.path(name).touch()
    by_last_use = sorted(
        map(cache.path, cache.names("models")), key=lambda path: path.stat().st_mtime
    )
    for old in by_last_use[:-_CACHED_MODELS]:
        shutil.rmtree(old)
    return cache.path(name)


def _is_intact(folder: Path, usv: str | None) -> bool:
    try:
        metadata = read_metadata(folder)
        for file in _needed_files(metadata, usv):
            metadata.verified(folder / file)
    except UserError:
        return False
    return True


def _needed_files(metadata: BundleMetadata, usv: str | None) -> list[str]:
    usv = metadata.usv_named(usv)
    network = metadata.network_of(usv)
    names = [*metadata.graphs(usv), LABEL, CLIP, SENDER.format(network), FUSION]
    if needs_torch(metadata, usv):
        names += [NETWORK.format(network), NOVELTY]
    return [name for name in names if name in metadata.files]
