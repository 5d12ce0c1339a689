"""Writing the files that users name, on a disk or in a bucket."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydrofleet.errors import UserError
from hydrofleet.storage.atomic import atomic, partial_of
from hydrofleet.storage.locations import Location
from hydrofleet.util.names import printable

FORMULA = "=", "+", "-", "@"


def as_text(cell: str) -> str:
    """Escape a cell so that it stays on one line and no spreadsheet takes it for a formula."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip(' "').startswith(FORMULA) else cell


def can_make(folder: Path) -> bool:
    """Whether files can be written in `folder`, once it is created."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def require_writable(path: Location) -> None:
    """Fail early, before doing work whose result could not be saved."""
    if isinstance(path, Path):
        # A folder, a device or a pipe would be replaced, not written to.
        is_special = (path.exists() and not path.is_file()) or str(path) in ("-", "/dev/stdout")
        if is_special or not os.access(path.resolve().parent, os.W_OK):
            raise UserError(f"Cannot write {path}. Name a file in a writable folder that exists.")


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """`atomic` for a file that a user names, on a disk or in a bucket."""
    require_writable(path)
    if isinstance(path, Path):
        path = path.resolve()
        with partial_of(path).open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"Another command is writing {path}. Wait for it.") from None
            with atomic(path, partial_of(path)) as partial:
                yield partial
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, path.name)
            path.upload(Path(scratch, path.name))
