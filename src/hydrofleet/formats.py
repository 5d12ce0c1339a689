"""Names and format numbers for what the store keeps."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydrofleet.errors import UserError

FORMAT = 1


def digest(*parts: Any) -> str:
    """A name for JSON-like `parts`: 128 bits of their SHA-256."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def read_json(path: Path) -> dict[str, Any]:
    """A document that `write_json` wrote, refused if a newer hydrofleet wrote it."""
    document: dict[str, Any] = json.loads(path.read_bytes())
    version = document.pop("format")
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this hydrofleet reads up to {FORMAT}. "
            "Upgrade hydrofleet."
        )
    return document


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    path.write_text(json.dumps({"format": FORMAT, **document}, indent=1))
