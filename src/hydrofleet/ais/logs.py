"""Opening AIS logs, which may be compressed or in a zip archive, as streams."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import IO, Any

from compression import bz2, gzip, lzma, zlib, zstd

from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.storage.locations import Location, is_file
from hydrofleet.tables.sheets import unicode_encoding

MAX_LINE = 1 << 27
BLOCK = 1 << 22
_HEAD_CHARACTERS = 1 << 16
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".zst": zstd.open,
    ".zstd": zstd.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_READ_ERRORS = OSError, EOFError, zipfile.BadZipFile, zlib.error, zstd.ZstdError, lzma.LZMAError


class NotAis(UnusableFile):
    """A file that holds no AIS, such as the notes in an archive."""


@dataclass(frozen=True)
class AisLog:
    """The file at `path`, or one member of the zip archive at `path`."""

    path: Location
    name: str
    open_raw: Callable[[], IO[bytes]]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        decompress = _DECOMPRESSORS.get(PurePosixPath(self.name).suffix.lower(), nullcontext)
        with _explaining_errors(self.name), self.open_raw() as raw, decompress(raw) as stream:
            yield stream

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """The fields that matter are ASCII, so only a byte-order mark decides the encoding."""
        with self.open() as stream:
            encoding = unicode_encoding(stream.read(4))
        with self.open() as stream:
            yield io.TextIOWrapper(stream, encoding, errors="replace")

    @cached_property
    def head(self) -> str:
        with self.open_text() as text:
            return text.read(_HEAD_CHARACTERS)

    def blocks(self, skip_lines: int = 0) -> Iterator[str]:
        """Yield a few megabytes of whole lines at a time."""
        with self.open_text() as text:
            for _ in range(skip_lines):
                text.readline()
            while block := text.read(BLOCK):
                rest = text.readline(MAX_LINE)
                if len(rest) == MAX_LINE:
                    raise UserError(f"{self.name} has a line of over {MAX_LINE:,} characters.")
                yield (block + rest).removesuffix("\n")


def logs_in(path: Location) -> Iterator[AisLog]:
    if not is_file(path):
        raise UserError(f"{path} is not a file. Check its path.")
    if path.suffix.lower() != ".zip":
        yield AisLog(path, str(path), lambda: path.open("rb"))
        return
    with _explaining_errors(str(path)), path.open("rb") as raw, zipfile.ZipFile(raw) as archive:
        for member in archive.infolist():
            if member.file_size and not PurePosixPath(member.filename).name.startswith("."):
                opener = partial(archive.open, member.filename)
                yield AisLog(path, f"{path}/{member.filename}", opener)


@contextmanager
def _explaining_errors(name: str) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise UserError(f"No permission to read {name}.") from None
    # zipfile raises RuntimeError for a password, or for a compression method that it lacks.
    except (*_READ_ERRORS, RuntimeError) as error:
        raise UserError(f"Cannot read {name} ({error}). Fetch it again, or unpack it.") from None
