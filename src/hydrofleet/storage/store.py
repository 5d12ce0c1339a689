"""The store: everything that runs keep, named by the hash of its inputs and written atomically."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from hydrofleet.errors import ONLY_COPIES, StorageError, UserError
from hydrofleet.storage.atomic import PARTIAL, atomic, delete
from hydrofleet.storage.formats import digest
from hydrofleet.storage.s3 import SCHEME, S3Path
from hydrofleet.storage.writing import can_make

_DURABLE = *ONLY_COPIES, "models/", "pulled/"  # These entries must survive a power cut.
_ABANDONED_SECONDS = 86_400


def open_store(home: str | Path | None = None, bucket: str | None = None) -> "Store":
    """The store that the arguments name, or else HYDROFLEET_HOME and HYDROFLEET_STORE."""
    home = str(home or os.environ.get("HYDROFLEET_HOME") or ".hydrofleet")
    bucket = os.environ.get("HYDROFLEET_STORE", "") if bucket is None else bucket
    if home.startswith(SCHEME) or (bucket and not bucket.startswith(SCHEME)):
        raise UserError("Set HYDROFLEET_HOME to a folder, and HYDROFLEET_STORE to an s3:// prefix.")
    folder = Path(home).expanduser().resolve()
    if {"?", "%"} & set(str(folder)):
        raise UserError(f"MLflow cannot use {folder}, with ? or % in it. Set HYDROFLEET_HOME.")
    return BucketStore(folder, S3Path.parse(bucket)) if bucket else Store(folder)


class Store:
    """A folder of immutable entries, each a file or a folder. Steps pass each other their names."""

    bucket = ""

    def __init__(self, home: Path) -> None:
        self.home = self.root = home
        self._added: list[Path] = []

    def path(self, name: str) -> Path:
        """Where entry `name` can be read on this machine."""
        return self.root / name

    def address(self, name: str) -> str:
        """The URI at which other programs find entry `name`."""
        return (self.root / name).as_uri()

    def has(self, name: str) -> bool:
        return (self.root / name).exists()

    def names(self, folder: str) -> list[str]:
        return sorted(f"{folder}/{path.name}" for path in (self.root / folder).glob("[!.]*"))

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a path for a file or folder, which becomes entry `name` if the block succeeds."""
        final = self.root / name
        self._make_folder(final.parent)
        with atomic(final) as partial:
            yield partial
            if name.startswith(_DURABLE):
                _fsync(partial)
            if not final.exists():
                self._added.append(final)

    def remove(self, name: str) -> None:
        """Remove the file `name`, if it is there."""
        (self.root / name).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the store against other runs on this machine."""
        self._make_folder(self.root)
        folder = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def exclusive(self) -> AbstractContextManager[None]:
        """Lock the store against runs on every machine. Hold it for a few seconds at most."""
        return self.locked()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Lock the store. If the data is refused, delete the files that the block added."""
        self._added = []
        with self.locked():
            self._delete_abandoned()
            try:
                yield
            except UserError as error:
                if not isinstance(error, StorageError):
                    self._roll_back()
                raise

    def _delete_abandoned(self) -> None:
        """Delete the half-written files that killed runs left."""
        for folders in "", "*/", "*/*/":
            for partial in self.root.glob(f"{folders}{PARTIAL}*"):
                with suppress(OSError):
                    if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                        delete(partial)

    def _roll_back(self) -> None:
        for path in sorted(set(self._added), reverse=True):
            with suppress(OSError):
                (path.rmdir if path.is_dir() else path.unlink)()

    def _make_folder(self, folder: Path) -> None:
        self._added += [path for path in (folder, *folder.parents) if not path.exists()]
        if not can_make(folder):
            raise StorageError(
                f"Cannot write in {folder}. Set HYDROFLEET_HOME to a writable folder."
            )
        folder.mkdir(parents=True, exist_ok=True)


class BucketStore(Store):
    """Entries in S3, each copied to a folder under `home` when it is first read.

    A folder counts as an entry only once its index is there, which is uploaded after its files.
    """

    _INDEX = ".index"
    _STALE_SECONDS = 600  # The holder of an older lock is presumed dead.

    def __init__(self, home: Path, prefix: S3Path) -> None:
        super().__init__(home)
        self.prefix, self.bucket = prefix, str(prefix)
        self.root = home / "buckets" / digest(self.bucket)[:12]
        self._listings: dict[str, set[str]] = {}
        self._listings_lock = threading.Lock()
        self._uploaded: list[S3Path] = []

    def path(self, name: str) -> Path:
        if not super().has(name):
            with super().writing(name) as partial:
                index = self.prefix / (name + self._INDEX)
                if Path(name).suffix or not index.is_file():
                    (self.prefix / name).download(partial)
                else:
                    partial.mkdir()
                    for file in index.read_bytes().decode().splitlines():
                        (self.prefix / name / file).download(partial / Path(file).name)
        return super().path(name)

    def address(self, name: str) -> str:
        return str(self.prefix / name)

    def has(self, name: str) -> bool:
        return name in self._entries(name.rpartition("/")[0])

    def names(self, folder: str) -> list[str]:
        self._listings.pop(folder, None)
        return sorted(self._entries(folder))

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        with super().writing(name) as partial:
            yield partial
            if not self.has(name):
                self._uploaded.append(self.prefix / name)
            if partial.is_dir():
                files = sorted(file.name for file in partial.iterdir())
                for file in files:
                    (self.prefix / name / file).upload(partial / file)
                (self.prefix / (name + self._INDEX)).write_bytes("\n".join(files).encode())
            else:
                (self.prefix / name).upload(partial)
            self._entries(name.rpartition("/")[0]).add(name)

    def remove(self, name: str) -> None:
        super().remove(name)
        if self.has(name):
            (self.prefix / name).unlink()
            self._entries(name.rpartition("/")[0]).discard(name)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        lock = self.prefix / "lock"
        while not lock.claim(stale_seconds=self._STALE_SECONDS):
            time.sleep(0.5)
        try:
            yield
        finally:
            lock.unlink()

    def _entries(self, folder: str) -> set[str]:
        """A cached listing. An entry that another run adds later is merely computed again."""
        with self._listings_lock:
            if folder not in self._listings:
                objects = (self.prefix / folder).objects(deep=False)
                names = (item.name.removesuffix(self._INDEX) for item in objects)
                self._listings[folder] = {f"{folder}/{name}".lstrip("/") for name in names}
            return self._listings[folder]

    def _roll_back(self) -> None:
        super()._roll_back()
        while self._uploaded:
            self._uploaded.pop().unlink()
        self._listings.clear()


def _fsync(entry: Path) -> None:
    for path in entry.iterdir() if entry.is_dir() else [entry]:
        with path.open("rb") as file:
            os.fsync(file.fileno())
