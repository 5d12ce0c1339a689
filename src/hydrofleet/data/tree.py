"""A folder's files, listed once for every layout to look at."""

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
INDEX = "review.json"  # which marks a round of review
_EXCERPT = re.compile(r"(round-\d+)/\1-\d{3,}\.wav")
_MANIFESTS = {f"manifest.{kind}" for kind in ("csv", "tsv", "xlsx", "parquet")}
_IMAGES_TO_A_STRAY = 20
_ARCHIVES = {".7z", ".gz", ".rar", ".tar", ".tgz", ".zip"}


@dataclass(frozen=True)
class Tree:
    root: Location
    files: dict[Parts, Location]
    rounds: tuple[Location, ...] = ()

    @classmethod
    def scan(cls, root: Location) -> Self:
        """The audio in rounds of review below `root` is left out, as it only repeats the rest."""
        files = visible_files(root)
        # An excerpt's name marks one too, lest a round without its index pass for a class.
        marks = (own for own in files if own[-1] == INDEX or _EXCERPT.fullmatch("/".join(own[-2:])))
        rounds = {parts[:-1]: files[parts].parent for parts in marks}
        kept = {
            parts: own
            for parts, own in files.items()
            if len(parts) == 1 or parts[:-1] not in rounds
        }
        return cls(root, kept, tuple(rounds.values()))

    @cached_property
    def audio(self) -> dict[Parts, Location]:
        return self._files_of(AUDIO)

    @cached_property
    def modality(self) -> Modality:
        """Audio, unless it is a stray among images. Audio may come with a plot of each file."""
        mostly_images = len(self._files_of(IMAGES)) > _IMAGES_TO_A_STRAY * len(self.audio)
        return IMAGES if mostly_images else AUDIO

    @cached_property
    def recordings(self) -> dict[Parts, Location]:
        return self._files_of(self.modality)

    @cached_property
    def splits(self) -> dict[Location, Split]:
        """Each recording's side, where the top folders are train/, test/ and the like."""
        tops = {parts[0] for parts in self.recordings if len(parts) > 1 and not is_blank(parts[0])}
        others = sorted(top for top in tops if normalise_name(top) not in SPLIT_NAMES)
        if others and len(tops) - len(others) > 1:
            raise UserError(
                f"{self.root} has folders for sides, and also {others[0]}. Move it into one."
            )
        found = (
            (path, SPLIT_NAMES.get(normalise_name(parts[0])))
            for parts, path in self.recordings.items()
        )
        return {path: side for path, side in found if side and not others}

    def manifest(self) -> Location | None:
        found = [
            path for parts, path in self.files.items() if "/".join(parts).lower() in _MANIFESTS
        ]
        if len(found) > 1:
            raise UserError(
                f"{self.root} holds {found[0].name} and {found[1].name}. Give one as DATA."
            )
        return found[0] if found else None

    def unsupported(self) -> list[Remark]:
        """What may well be recordings, and cannot be read as such."""
        strays = (path for parts, path in self.audio.items() if parts not in self.recordings)
        remarks = [Remark(str(path), "audio among images") for path in strays]
        others, usual = self.modality.unsupported_suffixes, self.modality.usual_format
        for path in self.files.values():
            if path.suffix.lower() in others | _ARCHIVES:
                remarks.append(
                    Remark(str(path), f"not a supported format; unpack it or convert it to {usual}")
                )
            elif (
                isinstance(path, Path)
                and path.suffix.lower() not in MEDIA_SUFFIXES
                and not path.exists()
            ):
                remarks.append(Remark(str(path), "a link to something that is missing"))
        return remarks

    def _files_of(self, modality: Modality) -> dict[Parts, Location]:
        files = self.files.items()
        return {parts: path for parts, path in files if path.suffix.lower() in modality.suffixes}


class Header(NamedTuple):
    seconds: float
    segments: list[Segment]


def read_header(path: Location) -> Header | None:
    """None for a file that cannot be read, which ingest goes on to list."""
    try:
        with path.open("rb") as stream, open_audio(stream) as sound:
            return Header(sound.seconds, [segment for segment, _ in sound.spans(0, None)])
    except (UnusableFile, OSError):
        return None


def duration(path: Location) -> float | None:
    header = read_header(path)
    return header.seconds if header else None
