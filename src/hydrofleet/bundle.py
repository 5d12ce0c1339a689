"""A model version on disk: one folder that holds all that is needed to use it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from torch import nn

from hydrofleet.errors import UserError
from hydrofleet.formats import read_json
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.graphs import Edge, links_of
from hydrofleet.fusion.sender import Sender
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.weights import load_weights
from hydrofleet.settings import Architecture, Events, FrontEnd, Fusion, Settings

CARD, FUSION, NOVELTY = "bundle.json", "fusion.safetensors", "novelty.safetensors"
NETWORK, SENDER = "network-{}.safetensors", "sender-{}.safetensors"

Part = TypeVar("Part", bound=nn.Module)


class Card(Settings):
    """What `bundle.json` says."""

    classes: list[str]
    usvs: list[str]
    networks: list[int]  # for each USV, the number of its network
    models: list[Architecture]  # for each network
    widths: list[int]  # of each network's hidden features
    channel: int
    front_end: FrontEnd
    fusion: Fusion
    edges: list[Edge]
    events: Events
    split_by: str
    simulated: bool

    def new_fuser(self) -> Fuser:
        return Fuser(len(self.classes), links_of(self.edges, len(self.usvs)), self.fusion)


@dataclass(frozen=True)
class Bundle:
    """Reads each part only when asked, so that a USV needs only its own network's files."""

    folder: Path
    card: Card

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / CARD).is_file():
            raise UserError(f"{folder} holds no {CARD}, so it is not a whole model.")
        return cls(folder, Card.model_validate(read_json(folder / CARD)))

    @property
    def fuses(self) -> bool:
        return len(self.card.usvs) > 1

    def usv_named(self, name: str | None) -> str:
        """The fleet's spelling of `name`, or the first USV's name."""
        for usv in self.card.usvs:
            if name is None or usv.casefold() == name.casefold():
                return usv
        raise UserError(f"This model has no USV {name!r}. Choose from {', '.join(self.card.usvs)}.")

    def network(self, usv: str) -> Network:
        return self._network(self.card.networks[self.card.usvs.index(usv)])

    def networks(self) -> list[Network]:
        return self._for_each_usv(self._network)

    def sender(self, usv: str) -> Sender:
        return self._sender(self.card.networks[self.card.usvs.index(usv)])

    def senders(self) -> list[Sender]:
        return self._for_each_usv(self._sender)

    def fuser(self) -> Fuser:
        return self._load(self.card.new_fuser(), FUSION)

    def identity(self) -> str:
        """Equal only for bundles whose vectors can be fused, in whatever store they lie."""
        parts = ((self.folder / name).read_bytes() for name in (CARD, FUSION))
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def novelty(self) -> Novelty | None:
        """Images have none."""
        return None if self.card.front_end.sees else Novelty.load(self.folder / NOVELTY)

    def _network(self, number: int) -> Network:
        network = Network(self.card.front_end, self.card.models[number], len(self.card.classes))
        return self._load(network, NETWORK.format(number))

    def _sender(self, number: int) -> Sender:
        sender = Sender(self.card.widths[number], self.card.fusion.width)
        return self._load(sender, SENDER.format(number))

    def _for_each_usv(self, load: Callable[[int], Part]) -> list[Part]:
        loaded = [load(number) for number in range(len(self.card.models))]
        return [loaded[number] for number in self.card.networks]

    def _load(self, part: Part, name: str) -> Part:
        load_weights(part, self.folder / name)
        return part.eval()
