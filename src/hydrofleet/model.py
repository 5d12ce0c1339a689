"""A trained model, from Python."""

from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hydrofleet.data.zones import Zones
from hydrofleet.errors import UnusableFile
from hydrofleet.labelling.batch import Batch
from hydrofleet.labelling.files import find_files
from hydrofleet.labelling.passages import GAP_SECONDS, by_time, find_passages
from hydrofleet.labelling.tables import row_of
from hydrofleet.locations import locate
from hydrofleet.predictor import Predictor
from hydrofleet.progress import log, plain
from hydrofleet.s3 import S3Path
from hydrofleet.store import open_store
from hydrofleet.versions import find_bundle

Where = str | PathLike[str]


class Model:
    """`model` is champion, latest, a version, or a bundle's folder or s3:// address."""

    def __init__(self, model: Where | int = "champion", usv: str | None = None) -> None:
        self.predictor = Predictor(bundle_folder(model, usv), usv)
        self.classes = self.predictor.card.classes

    def predict(
        self, *paths: Where, overlap: float = 0, skip_bad: bool = False
    ) -> list[dict[str, Any]]:
        """The windows of files, folders or s3:// prefixes, as `predict --json` gives them."""
        batch = self._batch(paths, overlap)
        windows = [{"path": file.name, **self.predictor.answer(heard)} for file, heard in batch]
        _report(batch, skip_bad)
        return windows

    def passages(
        self,
        *paths: Where,
        overlap: float = 0,
        gap: float = GAP_SECONDS,
        skip_bad: bool = False,
        zone: Zones = (),
    ) -> list[dict[str, Any]]:
        self.predictor.require_audio("finding passages")
        batch = self._batch(paths, overlap, zones=zone, passages=True)
        passages = by_time(find_passages(batch, self.classes, gap))
        _report(batch, skip_bad)
        return [row_of(own, self.predictor.card) for own in passages]

    def _batch(self, paths: tuple[Where, ...], overlap: float, **choices: Any) -> Batch:
        each = (own for one in paths for own in (one if isinstance(one, list | tuple) else [one]))
        files, skipped = find_files(each, images=self.predictor.sees, **choices)
        for remark in skipped:
            log.warning("Skipped %s: %s.", plain(remark.path), remark.reason)
        return Batch(self.predictor, files, overlap)


def bundle_folder(model: Where | int, usv: str | None = None) -> Path:
    """Of an s3:// address, only the USV's own part is fetched."""
    name = str(model) if isinstance(model, int) else fspath(model)
    if isinstance(source := locate(name), S3Path):
        from hydrofleet.on_board import fetch_part

        return fetch_part(source, usv, open_store(bucket=""))
    is_folder = isinstance(model, PathLike) or "/" in name
    return source if is_folder else find_bundle(open_store(), name)


def _report(batch: Batch, skip_bad: bool) -> None:
    for remark in batch.failed:
        if not skip_bad:
            raise UnusableFile(f"{remark.path}: {remark.reason}. skip_bad=True leaves it out.")
        log.warning("Skipped %s: %s.", plain(remark.path), remark.reason)
