"""Making keys for the USVs that have none, and writing the public ones into the fleet file."""

import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from hydrofleet.errors import UserError
from hydrofleet.fleet.file import Fleet, read_fleet
from hydrofleet.fleet.keys import PrivateKey
from hydrofleet.fleet.members import PORT
from hydrofleet.storage.writing import replacing
from hydrofleet.util.names import normalise_name


def start_fleet(path: Path, usvs: int) -> None:
    """Write a new fleet file whose USVs all run on this machine."""
    members = (f"  - name: usv-{n + 1}\n    address: 127.0.0.1:{PORT + n}\n" for n in range(usvs))
    try:
        with path.open("x") as file:
            file.write("links: ring\nusvs:\n" + "".join(members))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def enrol(fleet: Fleet) -> dict[str, bool]:
    """Key each USV that lacks a key. Return which keys are new, as existing files are reused."""
    files = {usv.name: fleet.key_file(usv.name) for usv in fleet.usvs if not usv.key}
    new = {name: not file.exists() for name, file in files.items()}
    try:
        if files:
            _write_public_keys(fleet, {name: _ensure_key(file) for name, file in files.items()})
    except OSError as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(f"{fleet.path} has a value that needs quotes ({error}).") from None
    return new


def _ensure_key(path: Path) -> str:
    path.parent.mkdir(0o700, exist_ok=True)
    with (path.parent / ".gitignore").open("a+b") as gitignore:
        gitignore.seek(0)
        if b"*.key" not in gitignore.read().split():
            gitignore.write(b"\n*.key\n")
    if not path.exists():
        PrivateKey().save(path)
    return str(PrivateKey.load(path).public)


def _write_public_keys(fleet: Fleet, keys: dict[str, str]) -> None:
    editor = YAML()  # ruamel keeps the user's comments
    editor.preserve_quotes, editor.width = True, 1_000
    editor.indent(sequence=4, offset=2)
    document = editor.load(path := Path(str(fleet.path)).resolve())
    usvs = document[_as_written(document, "usvs")]
    entries = list(usvs) if isinstance(usvs, dict) else range(len(usvs))
    for entry, name in zip(entries, fleet.names, strict=True):
        if name in keys:
            if not isinstance(usvs[entry], dict):
                usvs[entry] = {} if isinstance(usvs, dict) else {"name": name}
            usvs[entry][_as_written(usvs[entry], "key")] = keys[name]
    with replacing(path) as partial:
        editor.dump(document, partial)
        shutil.copymode(path, partial)
        read_fleet(partial)  # an invalid result must not replace the file


def _as_written(mapping: dict[Any, Any], key: str) -> Any:
    return next((written for written in mapping if normalise_name(str(written)) == key), key)
