"""Which recordings to label, and in what order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

from hydrofleet.config.modality import Modality
from hydrofleet.data.duplicates import duplicate_remark, find_duplicates
from hydrofleet.data.recording import Recording, Remark, with_name_conventions
from hydrofleet.data.tree import Tree
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location, address_of, is_file, locate
from hydrofleet.timestamps.file_names import NameConvention, NameTimestamp, is_date, read_timestamp
from hydrofleet.timestamps.zones import Zones

Paths = Iterable[str | PathLike[str]]


@dataclass(frozen=True)
class InputFile:
    name: str  # as the user gave it
    path: Location
    convention: NameConvention = field(default_factory=NameConvention)

    @cached_property
    def timestamp(self) -> NameTimestamp | None:
        return read_timestamp(self.path.stem, self.convention)

    @cached_property
    def start(self) -> float | None:
        """In seconds since 1970 UTC, if its name says."""
        stamp = self.timestamp
        return stamp.time if stamp and stamp.certain else None

    @cached_property
    def recorder(self) -> tuple[str, ...]:
        """Equal for one recorder's files, also in folders of a day each."""
        stamp = self.timestamp
        folders = (own for own in self.path.parts[:-1] if not (stamp and is_date(own)))
        return *folders, stamp.recorder if stamp else ""


def find_files(
    paths: Paths, *, modality: Modality, zones: Zones = (), passages: bool = False
) -> tuple[list[InputFile], list[Remark]]:
    """Each recording once, and the files that are left out.

    Files come in the order given, and a folder's by recorder and then by time. A duplicate that
    is asked for by name stays, unless it would count twice in `passages`.
    """
    found: list[tuple[int, InputFile]] = []
    named, skipped = set(), []
    for number, name in enumerate(map(str, paths)):
        if is_file(path := locate(name)):
            found.append((number, InputFile(name, path)))
            named.add(address_of(path))
        elif name and path.is_dir():
            tree, suffixes = Tree.scan(path), modality.suffixes
            inside = [file for file in tree.files.values() if file.suffix.lower() in suffixes]
            found += ((number, InputFile(str(file), file)) for file in inside)
            skipped += tree.unsupported()
            if not inside:
                raise UserError(f"No {modality.files_description} in {name}.")
        else:
            raise UserError(f"Nothing is at {name}. Give files, folders or s3:// prefixes.")
    recordings = with_name_conventions((Recording(file.path) for _, file in found), zones)
    found = [
        (number, replace(file, convention=recording.convention))
        for (number, file), recording in zip(found, recordings, strict=True)
    ]
    files: dict[str, InputFile] = {}
    for _, file in sorted(found, key=lambda entry: (entry[0], _order(entry[1]))):
        files.setdefault(address_of(file.path), file)
    for duplicate, original in find_duplicates(file.path for file in files.values()).items():
        if passages or address_of(duplicate) not in named:
            del files[address_of(duplicate)]
            skipped.append(duplicate_remark(duplicate, original))
    return list(files.values()), skipped


def _order(file: InputFile) -> tuple[Any, ...]:
    """File 2 comes before file 10."""
    numbered = re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.path.name)
    return file.recorder, file.start or 0, numbered
