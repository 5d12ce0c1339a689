"""A USV's own part of a bundle, fetched once and kept, so that it starts with no link to shore."""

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
from hydrofleet.inference import golden_sample
from hydrofleet.inference.predictor import needs_torch
from hydrofleet.storage.formats import digest
from hydrofleet.storage.s3 import S3Path
from hydrofleet.storage.store import Store
from hydrofleet.storage.writing import can_make

_KEPT = 5  # so that a rollback needs no link either


def fetch_usv_files(source: S3Path, usv: str | None, cache: Store) -> Path:
    name = f"models/{digest(str(source), usv and usv.casefold())}"
    if not can_make(cache.path("models")):
        if cache.has(name) and _is_whole(cache.path(name), usv):
            return cache.path(name)
        cache = Store(Path(tempfile.mkdtemp(prefix="hydrofleet-")))
        atexit.register(shutil.rmtree, cache.root, ignore_errors=True)
    if cache.has(name) and not _is_whole(cache.path(name), usv):
        shutil.rmtree(cache.path(name))
    if not cache.has(name):
        if not (source / METADATA).is_file():
            raise UserError(f"{source} holds no {METADATA}, so it is not a model's address.")
        with cache.writing(name) as folder:
            folder.mkdir()
            (source / METADATA).download(folder / METADATA)
            metadata = read_metadata(folder)
            for file in _files(metadata, metadata.usv_named(usv)):
                (source / file).download(folder / file)
                metadata.checked(folder / file)
    cache.path(name).touch()
    by_use = sorted(map(cache.path, cache.names("models")), key=lambda path: path.stat().st_mtime)
    for old in by_use[:-_KEPT]:
        shutil.rmtree(old)
    return cache.path(name)


def _is_whole(folder: Path, usv: str | None) -> bool:
    try:
        metadata = read_metadata(folder)
        return all(
            metadata.checked(folder / file) for file in _files(metadata, metadata.usv_named(usv))
        )
    except UserError:
        return False


def _files(metadata: BundleMetadata, usv: str) -> list[str]:
    number = metadata.network_of(usv)
    wanted = [
        *metadata.graphs(usv),
        golden_sample.LABEL,
        golden_sample.CLIP,
        SENDER.format(number),
        FUSION,
    ]
    wanted += [NETWORK.format(number), NOVELTY] if needs_torch(metadata, usv) else []
    return [name for name in wanted if name in metadata.files]
