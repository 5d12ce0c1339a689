"""A folder's files, listed once so that every layout can inspect them."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from hydrofleet.config.modality import AUDIO, IMAGES, MEDIA_SUFFIXES, Modality
from hydrofleet.data.recording import SPLIT_NAMES, Remark, Split
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.xwav import Segment
from hydrofleet.storage.locations import Location, visible_files
from hydrofleet.util.names import is_blank, normalise_name

Parts = tuple[str, ...]
INDEX = "review.json"  # a folder with this file is a round of review
_EXCERPT = re.compile(r"(round-\d+)/\1-\d{3,}\.wav")
_MANIFESTS = {f"manifest.{kind}" for kind in ("csv", "tsv", "xlsx", "parquet")}
_IMAGES_PER_STRAY_AUDIO = 20
_ARCHIVES = {".7z", ".gz", ".rar", ".tar", ".tgz", ".zip"}


@dataclass(frozen=True)
class Tree:
    root: Location
    files: dict[Parts, Location]
    rounds: tuple[Location, ...] = ()

    @classmethod
    def scan(cls, root: Location) -> Self:
        """List `root`, leaving out rounds of review, whose audio only repeats the recordings."""
        files = visible_files(root)
        # Excerpts identify a round too, so that a round without its index is not taken for a class.
        rounds = {
            parts[:-1]: path.parent
            for parts, path in files.items()
            if parts[-1] == INDEX or _EXCERPT.fullmatch("/".join(parts[-2:]))
        }
        outside = (parts for parts in files if len(parts) == 1 or parts[:-1] not in rounds)
        return cls(root, {parts: files[parts] for parts in outside}, tuple(rounds.values()))

    @cached_property
    def audio(self) -> dict[Parts, Location]:
        return self._files_of(AUDIO)

    @cached_property
    def modality(self) -> Modality:
        """Images only if they far outnumber the audio files, as each of those may have a plot."""
        mostly_images = len(self._files_of(IMAGES)) > _IMAGES_PER_STRAY_AUDIO * len(self.audio)
        return IMAGES if mostly_images else AUDIO

    @cached_property
    def recordings(self) -> dict[Parts, Location]:
        return self._files_of(self.modality)

    @cached_property
    def splits(self) -> dict[Location, Split]:
        """Each recording's split, if the top folders are train/, test/ and the like."""
        tops = {parts[0] for parts in self.recordings if len(parts) > 1 and not is_blank(parts[0])}
        others = sorted(top for top in tops if normalise_name(top) not in SPLIT_NAMES)
        if others and len(tops) - len(others) > 1:
            raise UserError(
                f"{self.root} has folders for splits, and also {others[0]}. Move it into one."
            )
        return {
            path: split
            for parts, path in self.recordings.items()
            if not others and (split := SPLIT_NAMES.get(normalise_name(parts[0])))
        }

    def manifest(self) -> Location | None:
        paths = [
            path for parts, path in self.files.items() if "/".join(parts).lower() in _MANIFESTS
        ]
        if len(paths) > 1:
            names = f"{paths[0].name} and {paths[1].name}"
            raise UserError(f"{self.root} holds {names}. Give one as DATA.")
        return paths[0] if paths else None

    def unsupported(self) -> list[Remark]:
        """A remark on each file that may be a recording but cannot be read as one."""
        strays = (path for parts, path in self.audio.items() if parts not in self.recordings)
        remarks = [Remark(str(path), "audio among images") for path in strays]
        unsupported = self.modality.unsupported_suffixes | _ARCHIVES
        reason = f"not a supported format; unpack it or convert it to {self.modality.usual_format}"
        for path in self.files.values():
            suffix = path.suffix.lower()
            if suffix in unsupported:
                remarks.append(Remark(str(path), reason))
            elif isinstance(path, Path) and suffix not in MEDIA_SUFFIXES and not path.exists():
                remarks.append(Remark(str(path), "a link to something that is missing"))
        return remarks

    def _files_of(self, modality: Modality) -> dict[Parts, Location]:
        files = self.files.items()
        return {parts: path for parts, path in files if path.suffix.lower() in modality.suffixes}


class Header(NamedTuple):
    seconds: float
    segments: list[Segment]


def read_header(path: Location) -> Header | None:
    """Returns None for an unreadable file, which ingest reports later."""
    try:
        with path.open("rb") as stream, open_audio(stream) as sound:
            return Header(sound.seconds, [cycle for cycle, _ in sound.spans(0, None)])
    except (UnusableFile, OSError):
        return None


def duration(path: Location) -> float | None:
    header = read_header(path)
    return header.seconds if header else None
