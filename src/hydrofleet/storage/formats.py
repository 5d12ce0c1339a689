"""Hashes that name the store's entries, and JSON files with a format number and a checksum."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from hydrofleet.errors import Damaged, UserError
from hydrofleet.util.plugins import LIBRARY

FORMAT = 2
_BLANK_CHECKSUM = b"00000000"


class Readable(Protocol):
    def read_bytes(self) -> bytes: ...


def digest(*parts: Any) -> str:
    """A name for JSON-like `parts`: 128 bits of their SHA-256."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_json(path: Readable) -> dict[str, Any]:
    """Read what `write_json` wrote. Refuse a file that is damaged or from a newer hydrofleet."""
    try:
        content = path.read_bytes()
        document: dict[str, Any] = json.loads(content)
        require_known_format(int(document.pop("format")), path)
        checksum = document.pop("crc32").encode()
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Damaged(path) from None
    if checksum != _checksum(content.replace(checksum, _BLANK_CHECKSUM, 1)):
        raise Damaged(path)
    return document


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    fields = {"format": FORMAT, "crc32": _BLANK_CHECKSUM.decode(), **document}
    content = json.dumps(fields, separators=(",", ":")).encode()
    path.write_bytes(content.replace(_BLANK_CHECKSUM, _checksum(content), 1))


def require_known_format(number: int, path: object) -> None:
    if number > FORMAT:
        raise UserError(
            f"{path} has format {number}, and this hydrofleet reads up to {FORMAT}. "
            "Upgrade hydrofleet."
        )


def _checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(content.strip())


@cache
def code_version() -> str:
    """The release and a hash of the library's source, which also tells edited checkouts apart."""
    sources = sorted(LIBRARY.rglob("*.py"))
    source_hash = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return f"{version('hydrofleet')}+{source_hash[:12]}"
