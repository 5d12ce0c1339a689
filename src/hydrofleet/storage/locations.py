"""Where users' files are: on a disk or in a bucket."""

import os
from collections.abc import Iterator
from pathlib import Path

from hydrofleet.errors import UserError
from hydrofleet.storage.s3 import SCHEME, S3Path

Location = Path | S3Path
_HIDDEN_PREFIXES = ".", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found"


def locate(text: str, base: Location | None = None) -> Location:
    """Parse an `s3://` address, or a path relative to `base`."""
    if text.lower().startswith(SCHEME):
        return S3Path.parse(text)
    return base / text if base else Path(text)


def address_of(path: Location) -> str:
    """An absolute, normalised address, so that two spellings of one path compare equal."""
    return os.path.normpath(path.absolute()) if isinstance(path, Path) else str(path)


def is_file(path: Location) -> bool:
    # Unlike Path.is_file, this accepts names that are too long or hold a null character.
    return os.path.isfile(path) if isinstance(path, Path) else path.is_file()  # noqa: PTH113


def version_of(path: Location) -> tuple[str, int, str] | None:
    """A file's address, its size, and a tag that any write changes. None if the file is missing."""
    if isinstance(path, S3Path):
        head = path.head()
        return (str(path), *head) if head else None
    if not is_file(path):
        return None
    status = path.stat()
    # As in git: any write changes ctime, which no program can set back.
    return str(path.resolve()), status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}"


def read_file(path: Location, *, limit: int) -> bytes:
    """Read a whole file, and refuse one that is larger than `limit` bytes."""
    version = version_of(path)
    if version is None:
        raise UserError(f"{path} is not a file. Check its path.")
    if version[1] > limit:
        raise UserError(f"{path} has {version[1]:,} bytes. The limit for it is {limit:,}.")
    try:
        return path.read_bytes()
    except PermissionError:
        raise UserError(f"No permission to read {path}.") from None


def visible_files(root: Location) -> dict[tuple[str, ...], Location]:
    """Every file that is not hidden, keyed and sorted by the parts of its path below `root`."""
    paths = root.objects() if isinstance(root, S3Path) else _walk(root)
    files = {path.parts[len(root.parts) :]: path for path in paths}
    return {parts: files[parts] for parts in sorted(files) if not any(map(_is_hidden, parts))}


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_PREFIXES)


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot list {error.filename}: {error.strerror}.")

    for folder, children, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        # Following a link to an ancestor would never end.
        ancestors = {parent.resolve() for parent in (here, *here.parents)}
        visible = (child for child in children if not _is_hidden(child))
        children[:] = [child for child in visible if (here / child).resolve() not in ancestors]
        yield from (here / name for name in names)
