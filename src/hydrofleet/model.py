"""The public Python API for predicting with a trained model."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.inference.archive.batch import Batch
from hydrofleet.inference.archive.files import find_files
from hydrofleet.inference.archive.passages import GAP_SECONDS, by_time, find_passages
from hydrofleet.inference.archive.tables import row_of
from hydrofleet.inference.model_cache import fetch_usv_files
from hydrofleet.inference.predictor import Predictor
from hydrofleet.registry.lookup import find_bundle
from hydrofleet.storage.locations import locate
from hydrofleet.storage.s3 import S3Path
from hydrofleet.storage.store import open_store
from hydrofleet.timestamps.zones import Zones
from hydrofleet.util.names import printable
from hydrofleet.util.progress import log

PathOrText = str | PathLike[str]
FileBytes = bytes | bytearray | memoryview


class Model:
    """One USV's part of a trained model. `hydrofleet.load_model` explains the arguments."""

    def __init__(self, model: PathOrText | int = "champion", usv: str | None = None) -> None:
        self.predictor = Predictor(bundle_folder(model, usv), usv)
        self.classes = self.predictor.metadata.classes

    def predict(
        self, *inputs: PathOrText | FileBytes, overlap: float = 0, skip_bad: bool = False
    ) -> list[dict[str, Any]]:
        """Predict a class for every five-second window of audio, or for every image.

        - `inputs` are any number of files, folders, `s3://` prefixes and files' contents as
          bytes, or lists of these. Arrays of samples are not accepted.
        - `overlap` is the number of seconds that each window shares with the next, up to 4.5.
        - `skip_bad=True` leaves out a file that cannot be used, and logs a warning.

        Returns a list with a dictionary for each window, as `hydrofleet predict --json` prints
        it. The keys are `path`, `start` and `end` (seconds from the start of the file), `label`,
        `scores` (the probability of each class) and, for audio, `novelty`. The label is `unknown`
        if the window is silent or its novelty is above 1. A model that was trained on simulated
        data adds `simulated`. For bytes, `path` is `<bytes N>`, where N counts the inputs from 0.
        Nothing is saved for resuming an interrupted call.

        Raises `hydrofleet.errors.UserError` if an input does not exist or has the wrong type, if
        `overlap` is out of range, or if a file cannot be used. With `skip_bad=True`, unusable
        files raise the error only if no file is usable.
        """
        with self._batch(inputs, overlap, skip_bad) as batch:
            return [
                {"path": file.name, **self.predictor.to_json(prediction)}
                for file, prediction in batch
            ]

    def passages(
        self,
        *inputs: PathOrText | FileBytes,
        overlap: float = 0,
        gap: float = GAP_SECONDS,
        skip_bad: bool = False,
        zone: Zones = (),
    ) -> list[dict[str, Any]]:
        """Find the ships that passed, by joining consecutive windows into passages.

        - `inputs`, `overlap` and `skip_bad` are the same as for `Model.predict`. A passage
          continues across a recorder's consecutive files, but not across inputs given as bytes.
        - `gap` is the longest quiet period within one passage, in seconds.
        - `zone` is the time zone of file names that state none, such as `"America/Vancouver"` or
          `"UTC-7"`. `"NAME=ZONE"` applies to one recorder or folder, and a list gives several
          zones. The default is UTC.

        Returns a list with a dictionary for each passage, in order of UTC where that is known.
        The keys are `path` and `start` (the first file, and seconds from its start), `end_path`
        and `end` (the same for the last file), `start_utc` and `end_utc`, `seconds`, `label` and
        `confidence`. The UTC times are `datetime` objects, or `None` if neither the file's name
        nor its XWAV header gives a time. A model that was trained on simulated data adds
        `simulated`.

        Raises `hydrofleet.errors.UserError` in the same cases as `Model.predict`, if the model
        reads images, or if `zone` names an unknown time zone, recorder or folder.
        """
        self.predictor.modality.require_audio("Finding passages")
        with self._batch(inputs, overlap, skip_bad, zones=zone, passages=True) as batch:
            passages = by_time(find_passages(batch, self.classes, gap))
            return [row_of(passage, self.predictor.metadata) for passage in passages]

    @contextmanager
    def _batch(
        self, inputs: tuple[Any, ...], overlap: float, skip_bad: bool, **options: Any
    ) -> Iterator[Batch]:
        with ExitStack() as stack:
            paths, names = [], {}
            for number, source in enumerate(_flattened(inputs)):
                if isinstance(source, FileBytes):
                    # A separate folder keeps it from being taken to continue another recording.
                    path = Path(stack.enter_context(TemporaryDirectory()), "recording")
                    path.write_bytes(source)
                    names[str(path)] = f"<bytes {number}>"
                    paths.append(str(path))
                elif isinstance(source, str | PathLike):
                    paths.append(fspath(source))
                else:
                    raise UserError(
                        f"The model takes files, as paths or as bytes, not {type(source).__name__}."
                    )
            files, skipped = find_files(paths, modality=self.predictor.modality, **options)
            for remark in skipped:
                log.warning("Skipped %s: %s.", printable(remark.path), remark.reason)
            files = [replace(file, name=names.get(file.name, file.name)) for file in files]
            batch = Batch(self.predictor, files, overlap)
            yield batch
            _report_failures(batch, skip_bad)


def bundle_folder(model: PathOrText | int, usv: str | None = None) -> Path:
    """The model's folder on this machine. From an s3:// address, only `usv`'s files are fetched."""
    name = str(model) if isinstance(model, int) else fspath(model)
    if isinstance(source := locate(name), S3Path):
        return fetch_usv_files(source, usv, open_store(bucket=""))
    is_folder = isinstance(model, PathLike) or "/" in name
    return source if is_folder else find_bundle(open_store(), name)


def _flattened(inputs: tuple[Any, ...]) -> Iterator[Any]:
    for source in inputs:
        yield from source if isinstance(source, list | tuple) else [source]


def _report_failures(batch: Batch, skip_bad: bool) -> None:
    for remark in batch.failed:
        if not skip_bad:
            raise UnusableFile(f"{remark.path}: {remark.reason}. skip_bad=True leaves it out.")
        log.warning("Skipped %s: %s.", printable(remark.path), remark.reason)
