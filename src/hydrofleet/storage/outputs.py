"""Output files that people may edit. A checksum beside each keeps edits from being overwritten."""

import codecs
import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location, is_file, version_of
from hydrofleet.storage.writing import replacing, require_writable
from hydrofleet.util.names import printable
from hydrofleet.util.progress import log

# Tells from the content of a file without a checksum whether it is one of hydrofleet's outputs.
Recogniser = Callable[[Location], bool]


def has_checksum(path: Location) -> bool:
    return is_file(_checksum_file(path))


def is_unchanged(path: Location) -> bool:
    """Whether the file is still as `replacing_output` wrote it."""
    return has_checksum(path) and _checksum(path).encode() in _checksum_file(path).read_bytes()


def require_replaceable(path: Location, recognise: Recogniser) -> None:
    require_writable(path)
    try:
        if not _has_content(path) or is_unchanged(path):
            return
        if has_checksum(path):
            reason = "has been changed since hydrofleet wrote it"
        elif recognise(path):
            return
        else:
            reason = "exists, and may be someone's work"
    except PermissionError:
        reason = "cannot be read"
    raise UserError(f"{path} {reason}, so it is left alone. Give another name, or move it away.")


@contextmanager
def replacing_output(path: Location, recognise: Recogniser) -> Iterator[Path]:
    """Yield a file to write, which then replaces `path` unless `path` holds someone's work."""
    with replacing(path) as partial:
        yield partial
        # Someone may have edited the old file during the hours that the new file took.
        require_replaceable(path, recognise)
        checksums = [_checksum(partial)]
        if _has_content(path):
            # Keep the old checksum too, or a kill at this point would make the file look edited.
            checksums.append(_checksum(path))
            if not has_checksum(path):
                _back_up(path, path.parent / f"{path.name[:200]}.{checksums[1][:8]}.bak")
        with replacing(_checksum_file(path)) as file:
            file.write_text("\n".join([*checksums, ""]))


def _back_up(path: Location, backup: Location) -> None:
    with replacing(backup) as partial, path.open("rb") as old, partial.open("wb") as copy:
        shutil.copyfileobj(old, copy)
    log.info("%s", printable(f"{path} may have been edited, so a copy is kept as {backup.name}"))


def _has_content(path: Location) -> bool:
    version = version_of(path)
    return bool(version and version[1])


def _checksum_file(path: Location) -> Location:
    # The checksum lies beside a link's target, as a write through the link replaces the target.
    file = path.resolve() if isinstance(path, Path) else path
    return file.parent / f".{file.name[-200:]}.sha256"


def _checksum(path: Location) -> str:
    """Ignores carriage returns and a byte order mark, which git and editors add unasked."""
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block.removeprefix(codecs.BOM_UTF8).replace(b"\r", b""))
    return digest.hexdigest()
