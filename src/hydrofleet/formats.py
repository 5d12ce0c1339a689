"""Names and format numbers for what the store keeps."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydrofleet.errors import Damaged, UserError
from hydrofleet.s3 import S3Path

FORMAT = 1


def digest(*parts: Any) -> str:
    """A name for JSON-like `parts`: 128 bits of their SHA-256."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_json(path: Path | S3Path) -> dict[str, Any]:
    """A document that `write_json` wrote, refused if a newer hydrofleet wrote it."""
    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
        version = int(document.pop("format"))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Damaged(path) from None
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this hydrofleet reads up to {FORMAT}. "
            "Upgrade hydrofleet."
        )
    return document


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    path.write_text(json.dumps({"format": FORMAT, **document}, indent=1))
