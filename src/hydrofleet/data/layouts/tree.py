"""A folder's files, listed once for every layout to look at."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from hydrofleet import pictures
from hydrofleet.data.recording import SIDE_NAMES, Remark, Side, fold, is_blank
from hydrofleet.errors import UnusableFile, UserError
from hydrofleet.locations import Location, visible_files
from hydrofleet.sound import SUFFIXES, open_sound
from hydrofleet.xwav import Segment

Parts = tuple[str, ...]
INDEX = "review.json"  # which marks a round of review
_EXCERPT = re.compile(r"(round-\d+)/\1-\d{3,}\.wav")
_MANIFESTS = {f"manifest.{kind}" for kind in ("csv", "tsv", "xlsx", "parquet")}
_OTHER_AUDIO = {".aac", ".m4a", ".mp4", ".raw", ".sud", ".wma", ".wv", ".x3"}
_OTHER_IMAGES = {".avif", ".cr2", ".dng", ".gif", ".heic", ".heif", ".nef"}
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
        return {
            parts: path for parts, path in self.files.items() if path.suffix.lower() in SUFFIXES
        }

    @cached_property
    def recordings(self) -> dict[Parts, Location]:
        """The audio, unless it is a stray among images. Audio may have plots of each file."""
        files = self.files.items()
        images = {parts: own for parts, own in files if own.suffix.lower() in pictures.SUFFIXES}
        return images if len(images) > _IMAGES_TO_A_STRAY * len(self.audio) else self.audio

    @property
    def sees(self) -> bool:
        return self.recordings is not self.audio

    @cached_property
    def sides(self) -> dict[Location, Side]:
        """Each recording's side, where the top folders are train/, test/ and the like."""
        tops = {parts[0] for parts in self.recordings if len(parts) > 1 and not is_blank(parts[0])}
        others = sorted(top for top in tops if fold(top) not in SIDE_NAMES)
        if others and len(tops) - len(others) > 1:
            raise UserError(
                f"{self.root} has folders for sides, and also {others[0]}. Move it into one."
            )
        found = ((path, SIDE_NAMES.get(fold(parts[0]))) for parts, path in self.recordings.items())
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
        remarks = [
            Remark(str(own), "audio among images") for own in self.audio.values() if self.sees
        ]
        others, usual = (_OTHER_IMAGES, "JPEG") if self.sees else (_OTHER_AUDIO, "WAV")
        for path in self.files.values():
            if path.suffix.lower() in others | _ARCHIVES:
                remarks.append(
                    Remark(str(path), f"not a supported format; unpack it or convert it to {usual}")
                )
            elif (
                isinstance(path, Path)
                and path.suffix.lower() not in SUFFIXES | pictures.SUFFIXES
                and not path.exists()
            ):
                remarks.append(Remark(str(path), "a link to something that is missing"))
        return remarks


class Header(NamedTuple):
    seconds: float
    segments: list[Segment]


def read_header(path: Location) -> Header | None:
    """None for a file that cannot be read, which ingest goes on to list."""
    try:
        with path.open("rb") as stream, open_sound(stream) as sound:
            return Header(sound.seconds, [segment for segment, _ in sound.spans(0, None)])
    except (UnusableFile, OSError):
        return None


def duration(path: Location) -> float | None:
    header = read_header(path)
    return header.seconds if header else None
