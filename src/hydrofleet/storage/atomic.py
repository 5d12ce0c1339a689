"""Writing a file or folder atomically: whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


def partial_of(path: Path) -> Path:
    """A fixed temporary name for `path`, so that a rerun replaces what a killed run left."""
    return path.with_name(f"{PARTIAL}{path.name[-200:]}")


@contextmanager
def atomic(path: Path, partial: Path | None = None, *, resumable: bool = False) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, which replaces `path` if the block succeeds.

    The temporary path is `partial`, or else a unique name. If `resumable`, a failure keeps it.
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


def delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
