"""A USV's own part of a bundle, fetched once and kept, so that it starts with no link to shore."""

import shutil
from pathlib import Path

from hydrofleet import bundle, known_clip
from hydrofleet.card import CARD
from hydrofleet.errors import UserError
from hydrofleet.formats import digest
from hydrofleet.s3 import S3Path
from hydrofleet.store import Store

_KEPT = 5  # so that a rollback needs no link either


def fetch_part(source: S3Path, usv: str | None, cache: Store) -> Path:
    name = f"models/{digest(str(source), usv and usv.casefold())}"
    if not cache.has(name):
        if not (source / CARD).is_file():
            raise UserError(f"{source} holds no {CARD}, so it is not a model's address.")
        with cache.writing(name) as folder:
            folder.mkdir()
            (source / CARD).download(folder / CARD)
            for file in _files(bundle.Bundle.open(folder), usv):
                (source / file).download(folder / file)
    cache.path(name).touch()
    by_use = sorted(map(cache.path, cache.names("models")), key=lambda own: own.stat().st_mtime)
    for old in by_use[:-_KEPT]:
        shutil.rmtree(old)
    return cache.path(name)


def _files(model: bundle.Bundle, usv: str | None) -> list[str]:
    number = model.card.networks[model.card.usvs.index(model.usv_named(usv))]
    files = [bundle.NETWORK.format(number), known_clip.LABEL, known_clip.CLIP]
    files += [bundle.SENDER.format(number), bundle.FUSION] if model.fuses else []
    return files if model.card.front_end.sees else [*files, bundle.NOVELTY]
