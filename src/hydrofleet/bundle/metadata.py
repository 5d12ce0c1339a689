"""A bundle's file names and its bundle.json. Ingest imports this, so it must stay light."""

from pathlib import Path

from pydantic import Field, ValidationError

from hydrofleet.config.clip import FRONT_END_REVISION
from hydrofleet.config.settings import (
    Architecture,
    EventSettings,
    FrontEnd,
    FusionSettings,
    Settings,
)
from hydrofleet.errors import Damaged, UserError
from hydrofleet.storage.formats import digest, file_hash, read_json
from hydrofleet.util.topology import Edge

METADATA, LEDGER, VALIDATION = "bundle.json", "ledger.json", "validation.json"
FUSION, NOVELTY = "fusion.safetensors", "novelty.safetensors"
NETWORK, SENDER = "network-{}.safetensors", "sender-{}.safetensors"
FRONT_END_GRAPH, NOVELTY_GRAPH, NETWORK_GRAPH = "front-end.onnx", "novelty.onnx", "network-{}.onnx"


class Levels(Settings):
    """The usual range of the level in each frequency band, in dB."""

    low: list[float]
    high: list[float]


class BundleMetadata(Settings):
    classes: list[str]
    usvs: list[str]
    networks: list[int]  # for each USV, the number of its network
    models: list[Architecture]  # for each network
    widths: list[int]  # of each network's hidden features
    channel: int
    front_end: FrontEnd
    front_end_revision: int = 2  # bundles of format 1 lack this field, and all have revision 2
    fusion: FusionSettings
    edges: list[Edge]
    events: EventSettings
    split_by: str
    simulated: bool
    levels: list[Levels]  # for each USV. The list is empty for images
    without_onnx: dict[str, str] = Field(default={})  # the cause, for each unexportable backbone
    files: dict[str, str]  # the SHA-256 of each of the bundle's parts

    def usv_named(self, name: str | None) -> str:
        """Return the fleet's spelling of `name`, or the first USV's name if `name` is None."""
        for usv in self.usvs:
            if name is None or usv.casefold() == name.casefold():
                return usv
        raise UserError(f"This model has no USV {name!r}. Choose from {', '.join(self.usvs)}.")

    @property
    def fuses(self) -> bool:
        return len(self.usvs) > 1

    def network_of(self, usv: str) -> int:
        return self.networks[self.usvs.index(usv)]

    def backbone_of(self, usv: str) -> str:
        return self.models[self.network_of(usv)].backbone

    def graphs(self, usv: str) -> list[str]:
        """List the ONNX files that take a USV from a waveform or an image to scores, in order."""
        network = NETWORK_GRAPH.format(self.network_of(usv))
        if FRONT_END_GRAPH in self.files:
            return [FRONT_END_GRAPH, network, NOVELTY_GRAPH]
        return [network]

    def has_graphs(self, usv: str) -> bool:
        return self.files.keys() >= set(self.graphs(usv))

    @property
    def matches_front_end(self) -> bool:
        """Whether this code computes the features that the model learned, as its graph does."""
        return FRONT_END_GRAPH not in self.files or self.front_end_revision == FRONT_END_REVISION

    @property
    def identity(self) -> str:
        """A hash that identifies the model, whichever store holds it."""
        return digest(self.model_dump(exclude_unset=True))

    def verified(self, part: Path) -> Path:
        """Return `part` if its hash is right. Damaged weights would load and predict wrongly."""
        if not part.is_file() or file_hash(part) != self.files.get(part.name):
            raise Damaged(part)
        return part


def read_metadata(folder: Path) -> BundleMetadata:
    if not (folder / METADATA).is_file():
        raise UserError(f"{folder} holds no {METADATA}, so it is not a whole model.")
    try:
        return BundleMetadata.model_validate(read_json(folder / METADATA))
    except ValidationError:
        raise UserError(
            f"This hydrofleet cannot read {folder / METADATA}. Train the model again."
        ) from None
