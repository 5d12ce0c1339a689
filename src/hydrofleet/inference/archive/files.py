"""Finding the files to predict on, and putting them in order."""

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
        """The file's start in seconds since 1970 UTC, if its name gives that for certain."""
        return self.timestamp.time if self.timestamp and self.timestamp.certain else None

    @cached_property
    def recorder(self) -> tuple[str, ...]:
        """A key that all of one recorder's files share, even if each day has its own folder."""
        timestamp = self.timestamp
        folders = (part for part in self.path.parts[:-1] if not (timestamp and is_date(part)))
        return *folders, timestamp.recorder if timestamp else ""


def find_files(
    paths: Paths, *, modality: Modality, zones: Zones = (), passages: bool = False
) -> tuple[list[InputFile], list[Remark]]:
    """Return each recording once, and a remark on each file that is left out.

    Files come in the order of `paths`, and those of a folder by recorder and then by time. A
    duplicate that `paths` names directly stays, unless `passages` would count it twice.
    """
    candidates: list[tuple[int, InputFile]] = []
    named, skipped = set(), []
    for argument, name in enumerate(map(str, paths)):
        if is_file(path := locate(name)):
            candidates.append((argument, InputFile(name, path)))
            named.add(address_of(path))
        elif name and path.is_dir():
            tree, suffixes = Tree.scan(path), modality.suffixes
            media = [file for file in tree.files.values() if file.suffix.lower() in suffixes]
            candidates += ((argument, InputFile(str(file), file)) for file in media)
            skipped += tree.unsupported()
            if not media:
                raise UserError(f"No {modality.files_description} in {name}.")
        else:
            raise UserError(f"Nothing is at {name}. Give files, folders or s3:// prefixes.")
    recordings = with_name_conventions((Recording(file.path) for _, file in candidates), zones)
    candidates = [
        (argument, replace(file, convention=recording.convention))
        for (argument, file), recording in zip(candidates, recordings, strict=True)
    ]
    files: dict[str, InputFile] = {}
    for _, file in sorted(candidates, key=lambda entry: (entry[0], _sort_key(entry[1]))):
        files.setdefault(address_of(file.path), file)
    for duplicate, original in find_duplicates(file.path for file in files.values()).items():
        if passages or address_of(duplicate) not in named:
            del files[address_of(duplicate)]
            skipped.append(duplicate_remark(duplicate, original))
    return list(files.values()), skipped


def _sort_key(file: InputFile) -> tuple[Any, ...]:
    """Numbers are padded so that file 2 comes before file 10."""
    padded_name = re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.path.name)
    return file.recorder, file.start or 0, padded_name
