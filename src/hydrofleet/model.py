"""A trained model, from Python."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.inference.archive.batch import Batch
from hydrofleet.inference.archive.files import find_files
from hydrofleet.inference.archive.passages import GAP_SECONDS, by_time, find_passages
from hydrofleet.inference.archive.tables import row_of
from hydrofleet.inference.predictor import Predictor
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.locations import locate
from hydrofleet.storage.s3 import S3Path
from hydrofleet.storage.store import open_store
from hydrofleet.timestamps.zones import Zones
from hydrofleet.util.names import printable
from hydrofleet.util.progress import log

Where = str | PathLike[str]
Content = bytes | bytearray | memoryview


class Model:
    """`model` is champion, latest, a version, or a bundle's folder or s3:// address."""

    def __init__(self, model: Where | int = "champion", usv: str | None = None) -> None:
        self.predictor = Predictor(bundle_folder(model, usv), usv)
        self.classes = self.predictor.metadata.classes

    def predict(
        self, *inputs: Where | Content, overlap: float = 0, skip_bad: bool = False
    ) -> list[dict[str, Any]]:
        """The windows of files, folders, prefixes or files' bytes, as `predict --json` has them."""
        with self._batch(inputs, overlap, skip_bad) as batch:
            return [{"path": file.name, **self.predictor.to_json(heard)} for file, heard in batch]

    def passages(
        self,
        *inputs: Where | Content,
        overlap: float = 0,
        gap: float = GAP_SECONDS,
        skip_bad: bool = False,
        zone: Zones = (),
    ) -> list[dict[str, Any]]:
        self.predictor.modality.require_audio("Finding passages")
        with self._batch(inputs, overlap, skip_bad, zones=zone, passages=True) as batch:
            passages = by_time(find_passages(batch, self.classes, gap))
            return [row_of(passage, self.predictor.metadata) for passage in passages]

    @contextmanager
    def _batch(
        self, inputs: tuple[Any, ...], overlap: float, skip_bad: bool, **choices: Any
    ) -> Iterator[Batch]:
        with ExitStack() as stack:
            paths, names = [], {}
            flat = (one if isinstance(one, list | tuple) else [one] for one in inputs)
            for number, given in enumerate(chain.from_iterable(flat)):
                if isinstance(given, Content):
                    # In a folder of its own, as nothing says that it continues another recording.
                    path = Path(stack.enter_context(TemporaryDirectory()), "recording")
                    path.write_bytes(given)
                    names[str(path)] = f"<bytes {number}>"
                    paths.append(str(path))
                elif isinstance(given, str | PathLike):
                    paths.append(fspath(given))
                else:
                    raise UserError(
                        f"The model takes files, as paths or as bytes, not {type(given).__name__}."
                    )
            files, skipped = find_files(paths, modality=self.predictor.modality, **choices)
            for remark in skipped:
                log.warning("Skipped %s: %s.", printable(remark.path), remark.reason)
            files = [replace(file, name=names.get(file.name, file.name)) for file in files]
            batch = Batch(self.predictor, files, overlap)
            yield batch
            _report(batch, skip_bad)


def bundle_folder(model: Where | int, usv: str | None = None) -> Path:
    """Of an s3:// address, only the USV's own part is fetched."""
    name = str(model) if isinstance(model, int) else fspath(model)
    if isinstance(source := locate(name), S3Path):
        from hydrofleet.inference.model_cache import fetch_usv_files

        return fetch_usv_files(source, usv, open_store(bucket=""))
    is_folder = isinstance(model, PathLike) or "/" in name
    return source if is_folder else find_bundle(open_store(), name)


def _report(batch: Batch, skip_bad: bool) -> None:
    for remark in batch.failed:
        if not skip_bad:
            raise UnusableFile(f"{remark.path}: {remark.reason}. skip_bad=True leaves it out.")
        log.warning("Skipped %s: %s.", printable(remark.path), remark.reason)
