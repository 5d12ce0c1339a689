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
    """A fleet whose USVs all run on this machine."""
    members = (f"  - name: usv-{n + 1}\n    address: 127.0.0.1:{PORT + n}\n" for n in range(usvs))
    try:
        with path.open("x") as file:
            file.write("links: ring\nusvs:\n" + "".join(members))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def enrol(fleet: Fleet) -> dict[str, bool]:
    """For each USV that got a key, whether it is new: a private key that exists is kept."""
    files = {usv.name: fleet.key_file(usv.name) for usv in fleet.usvs if not usv.key}
    new = {name: not file.exists() for name, file in files.items()}
    try:
        if files:
            _write(fleet, {name: _key(file) for name, file in files.items()})
    except OSError as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from None
    except ValueError as error:
        raise UserError(f"{fleet.path} has a value that needs quotes ({error}).") from None
    return new


def _key(path: Path) -> str:
    path.parent.mkdir(0o700, exist_ok=True)
    with (path.parent / ".gitignore").open("a+b") as ignored:
        ignored.seek(0)
        if b"*.key" not in ignored.read().split():
            ignored.write(b"\n*.key\n")
    if not path.exists():
        PrivateKey().save(path)
    return str(PrivateKey.load(path).public)


def _write(fleet: Fleet, keys: dict[str, str]) -> None:
    editor = YAML()  # which keeps comments
    editor.preserve_quotes, editor.width = True, 1_000
    editor.indent(sequence=4, offset=2)
    document = editor.load(path := Path(str(fleet.path)).resolve())
    usvs = document[_spelling(document, "usvs")]
    places = list(usvs) if isinstance(usvs, dict) else range(len(usvs))
    for place, name in zip(places, fleet.names, strict=True):
        if name in keys:
            if not isinstance(usvs[place], dict):
                usvs[place] = {} if isinstance(usvs, dict) else {"name": name}
            usvs[place][_spelling(usvs[place], "key")] = keys[name]
    with replacing(path) as partial:
        editor.dump(document, partial)
        shutil.copymode(path, partial)
        read_fleet(partial)


def _spelling(mapping: dict[Any, Any], key: str) -> Any:
    return next((typed for typed in mapping if normalise_name(str(typed)) == key), key)
