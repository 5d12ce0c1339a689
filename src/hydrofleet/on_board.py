"""A USV's own part of a bundle, fetched once and kept, so that it starts with no link to shore."""

import atexit
import shutil
import tempfile
from pathlib import Path

from hydrofleet import known_clip
from hydrofleet.card import CARD, FUSION, NETWORK, NOVELTY, SENDER, Card, read_card
from hydrofleet.errors import UserError
from hydrofleet.formats import digest
from hydrofleet.predictor import needs_torch
from hydrofleet.s3 import S3Path
from hydrofleet.store import Store
from hydrofleet.writing import can_make

_KEPT = 5  # so that a rollback needs no link either


def fetch_part(source: S3Path, usv: str | None, cache: Store) -> Path:
    name = f"models/{digest(str(source), usv and usv.casefold())}"
    if not can_make(cache.path("models")):
        if cache.has(name) and _is_whole(cache.path(name), usv):
            return cache.path(name)
        cache = Store(Path(tempfile.mkdtemp(prefix="hydrofleet-")))
        atexit.register(shutil.rmtree, cache.root, ignore_errors=True)
    if cache.has(name) and not _is_whole(cache.path(name), usv):
        shutil.rmtree(cache.path(name))
    if not cache.has(name):
        if not (source / CARD).is_file():
            raise UserError(f"{source} holds no {CARD}, so it is not a model's address.")
        with cache.writing(name) as folder:
            folder.mkdir()
            (source / CARD).download(folder / CARD)
            card = read_card(folder)
            for file in _files(card, card.usv_named(usv)):
                (source / file).download(folder / file)
                card.checked(folder / file)
    cache.path(name).touch()
    by_use = sorted(map(cache.path, cache.names("models")), key=lambda path: path.stat().st_mtime)
    for old in by_use[:-_KEPT]:
        shutil.rmtree(old)
    return cache.path(name)


def _is_whole(folder: Path, usv: str | None) -> bool:
    try:
        card = read_card(folder)
        return all(card.checked(folder / file) for file in _files(card, card.usv_named(usv)))
    except UserError:
        return False


def _files(card: Card, usv: str) -> list[str]:
    number = card.network_of(usv)
    wanted = [*card.graphs(usv), known_clip.LABEL, known_clip.CLIP, SENDER.format(number), FUSION]
    wanted += [NETWORK.format(number), NOVELTY] if needs_torch(card, usv) else []
    return [name for name in wanted if name in card.files]
