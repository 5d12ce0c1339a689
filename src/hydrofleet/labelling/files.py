"""Which recordings to label, and in what order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

from hydrofleet import pictures, sound
from hydrofleet.data.layouts.tree import Tree
from hydrofleet.data.recording import Remark
from hydrofleet.data.stamps import is_date, read_stamp
from hydrofleet.errors import UserError
from hydrofleet.locations import Location, address_of, is_file, locate

Paths = Iterable[str | PathLike[str]]


@dataclass(frozen=True)
class File:
    name: str  # as the user gave it
    path: Location

    @cached_property
    def start(self) -> float | None:
        """In seconds since 1970 UTC, if its name says."""
        stamp = read_stamp(self.path.stem)
        return stamp.time if stamp and stamp.certain else None

    @cached_property
    def recorder(self) -> tuple[str, ...]:
        """Equal for one recorder's files, also in folders of a day each."""
        stamp = read_stamp(self.path.stem)
        folders = (own for own in self.path.parts[:-1] if not (stamp and is_date(own)))
        return *folders, stamp.recorder if stamp else ""


def find_files(paths: Paths, *, images: bool) -> tuple[list[File], list[Remark]]:
    """Each file once, and those in formats that cannot be read.

    Files come in the order given, and a folder's by recorder and then by time.
    """
    files: dict[Any, File] = {}
    skipped = []
    for name in map(str, paths):
        if is_file(path := locate(name)):
            found = [File(name, path)]
        elif name and path.is_dir():
            tree, suffixes = Tree.scan(path), (pictures if images else sound).SUFFIXES
            inside = (own for own in tree.files.values() if own.suffix.lower() in suffixes)
            found = sorted((File(str(own), own) for own in inside), key=_order)
            skipped += tree.unsupported()
            if not found:
                raise UserError(f"No {'images' if images else 'recordings'} in {name}.")
        else:
            raise UserError(f"Nothing is at {name}. Give files, folders or s3:// prefixes.")
        for own in found:
            files.setdefault(address_of(own.path), own)
    return list(files.values()), skipped


def _order(file: File) -> tuple[Any, ...]:
    """File 2 comes before file 10."""
    numbered = re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.path.name)
    return file.recorder, file.start or 0, numbered
