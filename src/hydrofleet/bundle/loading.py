"""Loading a bundle, the folder that holds one model version, into PyTorch modules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from hydrofleet.bundle.fusion_weights import read_fuser, read_sender
from hydrofleet.bundle.metadata import NETWORK, NOVELTY, BundleMetadata, read_metadata
from hydrofleet.config.clip import FRONT_END_REVISION
from hydrofleet.errors import UserError
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.sender import Sender
from hydrofleet.models.export_stages import (
    ClassifierStage,
    ExportableStage,
    FrontEndStage,
    NoveltyStage,
)
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.weights import load_weights


@dataclass(frozen=True)
class Bundle:
    """Each part is read on demand, so that a USV needs only the files of its own network."""

    folder: Path
    metadata: BundleMetadata

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(folder, read_metadata(folder))

    def require_matching_front_end(self) -> None:
        if not self.metadata.matches_front_end:
            raise UserError(
                f"{self.folder} was trained on revision {self.metadata.front_end_revision} of the "
                f"front end, and this hydrofleet has {FRONT_END_REVISION}. It still predicts and "
                "serves. For anything else, train it again."
            )

    def require_whole(self) -> None:
        for name in self.metadata.files:
            self.metadata.verified(self.folder / name)

    @property
    def fuses(self) -> bool:
        return self.metadata.fuses

    def network(self, usv: str) -> Network:
        return self._network(self.metadata.network_of(usv))

    def networks(self) -> list[Network]:
        return self._for_each_usv(self._network)

    def senders(self) -> list[Sender]:
        return self._for_each_usv(partial(read_sender, self.folder, self.metadata))

    def fuser(self) -> Fuser:
        return read_fuser(self.folder, self.metadata)

    def stages(self, usv: str) -> list[ExportableStage]:
        """Return the PyTorch equivalents of the USV's ONNX graphs, in order."""
        front_end = self.metadata.front_end
        network = ClassifierStage(front_end, self.network(usv))
        if (novelty := self.novelty()) is None:
            return [network]
        return [FrontEndStage(front_end), network, NoveltyStage(front_end, novelty)]

    def novelty(self) -> Novelty | None:
        """Load the novelty detector. A model for images has none."""
        if NOVELTY not in self.metadata.files:
            return None
        return Novelty.load(self.metadata.verified(self.folder / NOVELTY))

    def _network(self, number: int) -> Network:
        self.require_matching_front_end()
        metadata = self.metadata
        network = Network(metadata.front_end, metadata.models[number], len(metadata.classes))
        load_weights(network, metadata.verified(self.folder / NETWORK.format(number)))
        return network.eval()

    def _for_each_usv[Weights](self, load: Callable[[int], Weights]) -> list[Weights]:
        loaded = [load(number) for number in range(len(self.metadata.models))]
        return [loaded[number] for number in self.metadata.networks]
