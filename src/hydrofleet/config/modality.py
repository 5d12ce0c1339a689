"""Audio or images: what a model reads, and the facts that follow from it.

Ingest chooses the modality from the files, and it travels as `FrontEnd.modality`. Code that must
act differently has a class or a function for each, in a table with the modality as its key.
"""

from dataclasses import dataclass

from hydrofleet.config.clip import SECONDS
from hydrofleet.errors import UserError

_WAV_SUFFIXES = {".wav", ".wave", ".bwf", ".rf64", ".w64"}
UNCOMPRESSED_SUFFIXES = _WAV_SUFFIXES | {".aif", ".aiff", ".aifc", ".caf", ".au"}


@dataclass(frozen=True, eq=False)
class Modality:
    name: str
    file_description: str
    files_description: str
    suffixes: set[str]
    unsupported_suffixes: set[str]  # Users are told to convert such files to `usual_format`.
    usual_format: str
    clip_seconds: int
    has_profile: bool  # Novelty and drift are measured on the profile.
    pooled_rows: int  # the number of rows that a feature map is pooled to
    unused_settings: tuple[str, ...]  # prefixes of the settings that have no effect

    def __reduce__(self) -> str:
        """A copied or pickled modality is the same object, as tables look it up by identity."""
        return self.name.upper()

    def require_audio(self, feature: str) -> None:
        if self is not AUDIO:
            raise UserError(f"{feature} is for audio, but this model or data is for {self.name}.")


AUDIO = Modality(
    name="audio",
    file_description="an audio file",
    files_description="recordings",
    suffixes=UNCOMPRESSED_SUFFIXES | {".flac", ".ogg", ".oga", ".opus", ".mp3"},
    unsupported_suffixes={".aac", ".m4a", ".mp4", ".raw", ".sud", ".wma", ".wv", ".x3"},
    usual_format="WAV",
    clip_seconds=SECONDS,
    has_profile=True,
    pooled_rows=4,  # The same pattern at a higher frequency is a different sound.
    unused_settings=("front_end.pixels",),
)
IMAGES = Modality(
    name="images",
    file_description="an image file",
    files_description="images",
    suffixes={".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"},
    unsupported_suffixes={".avif", ".cr2", ".dng", ".gif", ".heic", ".heif", ".nef"},
    usual_format="JPEG",
    clip_seconds=0,
    has_profile=False,
    pooled_rows=1,
    unused_settings=(
        "front_end.cqt",
        "front_end.wavelet",
        "front_end.min_hz",
        "front_end.max_hz",
        "train.sea",
        "unknown.",
    ),
)
MEDIA_SUFFIXES = AUDIO.suffixes | IMAGES.suffixes
