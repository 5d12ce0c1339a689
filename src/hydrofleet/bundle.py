"""A model version on disk: one folder that holds all that is needed to use it."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hydrofleet.errors import UserError
from hydrofleet.formats import read_json, write_json
from hydrofleet.fusion.broad import BroadHead
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.weights import load_weights, save_weights
from hydrofleet.settings import Architecture, FrontEnd, Fusion, Settings


class Card(Settings):
    """What `bundle.json` says."""

    classes: list[str]
    usvs: list[str]
    networks: list[int]  # for each USV, the number of its network's file
    channel: int
    front_end: FrontEnd
    model: Architecture
    width: int  # of the hidden features
    fusion: Fusion
    split_by: str
    simulated: bool


@dataclass(frozen=True)
class Bundle:
    """Reads each part only when asked, so that a USV needs only its own network's file."""

    folder: Path
    card: Card

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / "bundle.json").is_file():
            raise UserError(f"{folder} holds no bundle.json, so it is not a whole model.")
        return cls(folder, Card.model_validate(read_json(folder / "bundle.json")))

    def usv_named(self, name: str | None) -> str:
        """The fleet's spelling of `name`, or the first USV's name."""
        for usv in self.card.usvs:
            if name is None or usv.casefold() == name.casefold():
                return usv
        raise UserError(f"This model has no USV {name!r}. Choose from {', '.join(self.card.usvs)}.")

    def network(self, usv: str) -> Network:
        return self._network(self.card.networks[self.card.usvs.index(usv)])

    def networks(self) -> list[Network]:
        loaded = {number: self._network(number) for number in set(self.card.networks)}
        return [loaded[number] for number in self.card.networks]

    def head(self) -> BroadHead | None:
        """The fusion head, which a fleet of one does not have."""
        if len(self.card.usvs) == 1:
            return None
        head = BroadHead(self.card.width, len(self.card.classes), self.card.fusion)
        load_weights(head, self.folder / "fusion.safetensors")
        return head

    def novelty(self) -> Novelty:
        return Novelty.load(self.folder / "novelty.safetensors")

    def _network(self, number: int) -> Network:
        network = Network(self.card.front_end, self.card.model, len(self.card.classes))
        load_weights(network, self.folder / f"network-{number}.safetensors")
        return network.eval()


def write_bundle(
    folder: Path,
    card: Card,
    networks: Sequence[Network],
    head: BroadHead | None,
    novelty: Novelty,
    ledger: Path,
) -> None:
    folder.mkdir()
    write_json(folder / "bundle.json", card.model_dump())
    for number, network in dict(zip(card.networks, networks, strict=True)).items():
        save_weights(network, folder / f"network-{number}.safetensors")
    if head is not None:
        save_weights(head, folder / "fusion.safetensors")
    save_weights(novelty, folder / "novelty.safetensors")
    shutil.copyfile(ledger, folder / "ledger.json")
