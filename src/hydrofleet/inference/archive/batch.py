"""Labelling many files, of any length, in bounded memory."""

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
    """HYDROFLEET_HOME, unless it cannot be written to."""
    store = open_store(bucket="")
    return store if can_make(store.root) else None


@dataclass
class Batch:
    """Iterate over it for every window in order. With a `journal`, none is labelled twice."""

    predictor: Predictor
    files: list[InputFile]
    overlap: float = 0
    journal: Store | None = None
    warns: bool = True
    failed: list[Remark] = field(default_factory=list)
    seconds: dict[InputFile, float] = field(default_factory=dict)  # as far as each was read

    def __post_init__(self) -> None:
        if not 0 <= self.overlap <= MAX_OVERLAP:
            raise UserError(f"The overlap is {self.overlap:g} s. Give 0 to {MAX_OVERLAP:g}.")

    def __iter__(self) -> Iterator[tuple[InputFile, Prediction]]:
        said = time.monotonic()
        for number, (file, windows) in enumerate(ordered_map(self._begin, self.files), 1):
            for heard in windows:
                self.seconds[file] = heard.end
                yield file, heard
                if time.monotonic() - said > EVERY_SECONDS:
                    said, hours = time.monotonic(), sum(self.seconds.values()) / 3_600
                    log.info("file %d of %d, %.1f hours labelled", number, len(self.files), hours)
        if self.failed and not self.seconds:  # so that no empty table replaces a good one
            first, others = self.failed[0], len(self.failed) - 1
            rest = f" The other {others:,} files cannot be used either." * bool(others)
            raise UnusableFile(f"{first.path}: {first.reason}.{rest}")

    def _begin(self, file: InputFile) -> tuple[InputFile, Iterable[Prediction]]:
        """Small files share the cores with each other, and a large one's windows do."""
        version = version_of(file.path)
        small = version and version[1] < _SMALL_BYTES
        return file, list(self._windows(file)) if small else self._windows(file)

    def _windows(self, file: InputFile) -> Iterator[Prediction]:
        predictor, faults = self.predictor, list[str]()

        def listen(skip: int) -> Iterator[Prediction]:
            try:
                stream = file.path.open("rb")
            except OSError as error:
                raise UnusableFile(f"cannot be opened ({error.strerror or 'it is gone'})") from None
            with stream:
                yield from predictor.predict_windows(
                    stream, faults.append, overlap=self.overlap, skip=skip
                )

        try:
            if self.journal:
                yield from journalled(self.journal, self._folder, file.path, listen, faults)
            else:
                yield from listen(0)
        except UnusableFile as error:
            self.failed.append(Remark(file.name, str(error)))
        for fault in faults if self.warns else ():
            log.warning("%s", printable(f"Warning: {file.name}: {fault}."))

    @cached_property
    def _folder(self) -> str:
        model = (
            self.predictor.metadata.identity,
            self.predictor.usv,
            code_hash("inference.predictor", "inference.archive.journal"),
        )
        return f"predictions/{digest(model, float(self.overlap))}"
