"""A trained model, from Python."""

from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hydrofleet.errors import UnusableFile
from hydrofleet.labelling.batch import Batch
from hydrofleet.labelling.files import find_files
from hydrofleet.labelling.passages import GAP_SECONDS, by_time, find_passages
from hydrofleet.labelling.tables import row_of
from hydrofleet.locations import locate
from hydrofleet.predictor import Predictor
from hydrofleet.s3 import S3Path
from hydrofleet.store import open_store
from hydrofleet.versions import find_bundle

Where = str | PathLike[str]


class Model:
    """`model` is champion, latest, a version, or a bundle's folder or s3:// address."""

    def __init__(self, model: Where | int = "champion", usv: str | None = None) -> None:
        self.predictor = Predictor(bundle_folder(model, usv), usv)
        self.classes = self.predictor.card.classes

    def predict(self, *paths: Where, overlap: float = 0) -> list[dict[str, Any]]:
        """The windows of files, folders or s3:// prefixes, as `predict --json` gives them."""
        batch = self._batch(paths, overlap)
        windows = [{"path": file.name, **self.predictor.answer(heard)} for file, heard in batch]
        return _unless_failed(batch, windows)

    def passages(
        self, *paths: Where, overlap: float = 0, gap: float = GAP_SECONDS
    ) -> list[dict[str, Any]]:
        self.predictor.require_audio("finding passages")
        batch = self._batch(paths, overlap)
        passages = by_time(find_passages(batch, self.classes, gap))
        return _unless_failed(batch, [row_of(own, self.predictor.card) for own in passages])

    def _batch(self, paths: tuple[Where, ...], overlap: float) -> Batch:
        return Batch(self.predictor, find_files(paths, images=self.predictor.sees)[0], overlap)


def bundle_folder(model: Where | int, usv: str | None = None) -> Path:
    """Of an s3:// address, only the USV's own part is fetched."""
    name = str(model) if isinstance(model, int) else fspath(model)
    if isinstance(source := locate(name), S3Path):
        from hydrofleet.on_board import fetch_part

        return fetch_part(source, usv, open_store(bucket=""))
    is_folder = isinstance(model, PathLike) or "/" in name
    return source if is_folder else find_bundle(open_store(), name)


def _unless_failed(batch: Batch, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    for remark in batch.failed:
        raise UnusableFile(f"{remark.path}: {remark.reason}.")
    return rows
