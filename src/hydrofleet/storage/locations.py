"""Where users' files are: on a disk or in a bucket."""

import os
from collections.abc import Iterator
from pathlib import Path

from hydrofleet.errors import UserError
from hydrofleet.storage.s3 import SCHEME, S3Path

Location = Path | S3Path


def locate(text: str, base: Location | None = None) -> Location:
    """An `s3://` address, or a path that counts from `base`."""
    if text.lower().startswith(SCHEME):
        return S3Path.parse(text)
    return base / text if base else Path(text)


def address_of(path: Location) -> str:
    """Equal for two spellings of one path."""
    return os.path.normpath(path.absolute()) if isinstance(path, Path) else str(path)


def is_file(path: Location) -> bool:
    # Unlike Path.is_file, it takes names that are too long, or hold a null.
    return os.path.isfile(path) if isinstance(path, Path) else path.is_file()  # noqa: PTH113


def version_of(path: Location) -> tuple[str, int, str] | None:
    """The file's address, its size, and what changes whenever it does. None if it is missing."""
    if isinstance(path, S3Path):
        head = path.head()
        return (str(path), *head) if head else None
    if not is_file(path):
        return None
    status = path.stat()
    # As in git: any write changes ctime, which no program can set back.
    return str(path.resolve()), status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}"


def read_file(path: Location, *, limit: int) -> bytes:
    """The whole of a file that may be no larger than `limit` bytes."""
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
    """Every file that is not hidden, by its folders and name below `root`, in order."""
    found = root.objects() if isinstance(root, S3Path) else _walk(root)
    files = {path.parts[len(root.parts) :]: path for path in found}
    return {parts: files[parts] for parts in sorted(files) if not any(map(_hidden, parts))}


def _hidden(name: str) -> bool:
    return name.startswith(
        (".", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found")
    )


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot list {error.filename}: {error.strerror}.")

    for folder, children, names in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        # A link to a folder above would never end.
        above = {parent.resolve() for parent in (here, *here.parents)}
        children[:] = [c for c in children if not _hidden(c) and (here / c).resolve() not in above]
        yield from (here / name for name in names)
