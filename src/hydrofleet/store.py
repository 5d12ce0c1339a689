"""The store: everything that runs keep, named by the hash of its inputs and written atomically."""

import fcntl
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hydrofleet.errors import UserError

FORMAT = 1


def digest(*parts: Any) -> str:
    """A name for JSON-like `parts`: 128 bits of their SHA-256."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def read_json(path: Path) -> dict[str, Any]:
    """A document that `write_json` wrote, refused if a newer hydrofleet wrote it."""
    document: dict[str, Any] = json.loads(path.read_bytes())
    version = document.pop("format")
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this hydrofleet reads up to {FORMAT}. "
            "Upgrade hydrofleet."
        )
    return document


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    path.write_text(json.dumps({"format": FORMAT, **document}, indent=1))


class Store:
    """A folder of immutable entries. Steps pass each other the names of entries."""

    def __init__(self, root: str | Path | None = None) -> None:
        given = root or os.environ.get("HYDROFLEET_HOME") or ".hydrofleet"
        self.root = Path(given).expanduser().resolve()
        self._added: list[Path] = []

    def path(self, name: str) -> Path:
        return self.root / name

    def has(self, name: str) -> bool:
        return self.path(name).exists()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A path to make a file or folder at, which becomes entry `name` only if all goes well."""
        final = self.path(name)
        self._make(final.parent)
        partial = final.with_name(f".partial-{uuid.uuid4().hex}")
        try:
            yield partial
            if not final.exists():
                self._added.append(final)
            try:
                partial.replace(final)
            except OSError:
                # Another run finished the same folder first: same name, same content.
                if not final.is_dir():
                    raise
        finally:
            _remove(partial)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the store against other runs, to change the ledger or the registry."""
        folder = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the store, and take back the files that were added if the data is refused."""
        self._added = []
        self._make(self.root)
        with self.locked():
            try:
                yield
            except UserError:
                for path in sorted(set(self._added), reverse=True):
                    with suppress(OSError):
                        (path.rmdir if path.is_dir() else path.unlink)()
                raise

    def _make(self, folder: Path) -> None:
        self._added += [path for path in (folder, *folder.parents) if not path.exists()]
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise UserError(
                f"Cannot make {folder}: {error.strerror}. Set HYDROFLEET_HOME to a writable folder."
            ) from None


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
