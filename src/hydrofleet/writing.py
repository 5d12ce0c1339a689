"""Writing files that users ask for."""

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
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, path.name)
            path.upload(Path(scratch, path.name))
