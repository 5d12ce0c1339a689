"""Writing files that users ask for."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydrofleet.errors import UserError
from hydrofleet.locations import Location
from hydrofleet.progress import plain

FORMULA = "=", "+", "-", "@"


def as_text(cell: str) -> str:
    """On one line, and never a formula to a spreadsheet."""
    cell = plain(cell)
    return f"'{cell}" if cell.lstrip(' "').startswith(FORMULA) else cell


def can_make(folder: Path) -> bool:
    """Whether files can be written in `folder`, once it is made."""
    nearest = next(own for own in (folder, *folder.absolute().parents) if own.exists())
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


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only if all goes well."""
    require_writable(path)
    if isinstance(path, Path):
        path = path.resolve()
        # Under one name, so that a run that was killed leaves nothing once it is repeated.
        partial = path.with_name(f".partial-{path.name[-200:]}")
        with partial.open("a") as held:
            try:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"Another command is writing {path}. Wait for it.") from None
            try:
                yield partial
                partial.replace(path)
            except BaseException:
                partial.unlink(missing_ok=True)
                raise
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, path.name)
            path.upload(Path(scratch, path.name))
