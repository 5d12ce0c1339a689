"""Predicting on many files, of any length, in bounded memory."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from hydrofleet.config.clip import SECONDS
from hydrofleet.data.recording import Remark
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.inference.archive.files import InputFile
from hydrofleet.inference.archive.journal import journalled
from hydrofleet.inference.predictor import Prediction, Predictor
from hydrofleet.storage.code_hash import code_hash
from hydrofleet.storage.formats import digest
from hydrofleet.storage.locations import version_of
from hydrofleet.storage.store import Store, open_store
from hydrofleet.storage.writing import can_make
from hydrofleet.util.names import printable
from hydrofleet.util.parallel import ordered_map
from hydrofleet.util.progress import EVERY_SECONDS, log

MAX_OVERLAP = SECONDS - 0.5
_SMALL_BYTES = 1 << 21

Windows = Iterable[tuple[InputFile, Prediction]]


def journal_store() -> Store | None:
    """Return the store in HYDROFLEET_HOME, or None if it cannot be written to."""
    store = open_store(bucket="")
    return store if can_make(store.root) else None


@dataclass
class Batch:
    """Iterating yields every window's prediction in order. A `journal` lets a batch resume."""

    predictor: Predictor
    files: list[InputFile]
    overlap: float = 0
    journal: Store | None = None
    warns: bool = True
    failed: list[Remark] = field(default_factory=list)
    seconds: dict[InputFile, float] = field(default_factory=dict)  # how far each file has been read

    def __post_init__(self) -> None:
        if not 0 <= self.overlap <= MAX_OVERLAP:
            raise UserError(f"The overlap is {self.overlap:g} s. Give 0 to {MAX_OVERLAP:g}.")

    def __iter__(self) -> Iterator[tuple[InputFile, Prediction]]:
        logged_at = time.monotonic()
        for number, (file, windows) in enumerate(ordered_map(self._start_file, self.files), 1):
            for prediction in windows:
                self.seconds[file] = prediction.end
                yield file, prediction
                if time.monotonic() - logged_at > EVERY_SECONDS:
                    logged_at = time.monotonic()
                    hours = sum(self.seconds.values()) / 3_600
                    log.info("file %d of %d, %.1f hours labelled", number, len(self.files), hours)
        if self.failed and not self.seconds:  # so that no empty table replaces a good one
            first, others = self.failed[0], len(self.failed) - 1
            rest = f" The other {others:,} files cannot be used either." if others else ""
            raise UnusableFile(f"{first.path}: {first.reason}.{rest}")

    def _start_file(self, file: InputFile) -> tuple[InputFile, Iterable[Prediction]]:
        """Small files run in parallel with each other. A large file's windows run in parallel."""
        version = version_of(file.path)
        if version and version[1] < _SMALL_BYTES:
            return file, list(self._predictions(file))
        return file, self._predictions(file)

    def _predictions(self, file: InputFile) -> Iterator[Prediction]:
        faults: list[str] = []

        def predict(skip: int) -> Iterator[Prediction]:
            try:
                stream = file.path.open("rb")
            except OSError as error:
                raise UnusableFile(f"cannot be opened ({error.strerror or 'it is gone'})") from None
            with stream:
                yield from self.predictor.predict_windows(
                    stream, faults.append, overlap=self.overlap, skip=skip
                )

        try:
            if self.journal:
                yield from journalled(self.journal, self._folder, file.path, predict, faults)
            else:
                yield from predict(0)
        except UnusableFile as error:
            self.failed.append(Remark(file.name, str(error)))
        for fault in faults if self.warns else ():
            log.warning("%s", printable(f"Warning: {file.name}: {fault}."))

    @cached_property
    def _folder(self) -> str:
        code = code_hash("inference.predictor", "inference.archive.journal")
        model = self.predictor.metadata.identity, self.predictor.usv, code
        return f"predictions/{digest(model, float(self.overlap))}"
