"""Writing files whole or not at all."""

import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.util.names import printable

FORMULA = "=", "+", "-", "@"
PARTIAL = ".partial-"


def as_text(cell: str) -> str:
    """On one line, and never a formula to a spreadsheet."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip(' "').startswith(FORMULA) else cell


def can_make(folder: Path) -> bool:
    """Whether files can be written in `folder`, once it is made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def require_writable(path: Location) -> None:
    """Before work whose result would have nowhere to go."""
    if isinstance(path, Path):
        # Not a folder, and not a device or a pipe, which would be replaced and not written to.
        odd = (path.exists() and not path.is_file()) or str(path) in ("-", "/dev/stdout")
        if odd or not os.access(path.resolve().parent, os.W_OK):
            raise UserError(
                f"Cannot write {path}. Name a file in a folder that exists and is yours."
            )


def partial_of(path: Path) -> Path:
    """The same at every try, so that a run that was killed leaves nothing once it is repeated."""
    return path.with_name(f"{PARTIAL}{path.name[-200:]}")


@contextmanager
def atomic(path: Path, partial: Path | None = None, *, resumable: bool = False) -> Iterator[Path]:
    """Where to make a file or folder, which takes the place of `path` only if all goes well.

    That is `partial`, or else a name that no other writer has. If `resumable`, a failure keeps it.
    """
    partial = partial or path.with_name(f"{PARTIAL}{uuid.uuid4().hex}")
    try:
        yield partial
        try:
            partial.replace(path)
        except OSError:
            if partial.is_file() or not path.is_dir():
                raise
            delete(partial)  # Another run finished the same folder first.
    except BaseException:
        if not resumable:
            delete(partial)
        raise


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """`atomic` for a file that a user names, on a disk or in a bucket."""
    require_writable(path)
    if isinstance(path, Path):
        path = path.resolve()
        with partial_of(path).open("a") as held:
            try:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"Another command is writing {path}. Wait for it.") from None
            with atomic(path, partial_of(path)) as partial:
                yield partial
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, path.name)
            path.upload(Path(scratch, path.name))


def delete(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
