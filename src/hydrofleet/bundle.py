"""A model version on disk: one folder that holds all that is needed to use it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from torch import nn

from hydrofleet.card import CARD, Card, read_card
from hydrofleet.errors import UserError
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.graphs import links_of
from hydrofleet.fusion.sender import Sender
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.weights import load_weights

FUSION, NOVELTY = "fusion.safetensors", "novelty.safetensors"
NETWORK, SENDER = "network-{}.safetensors", "sender-{}.safetensors"

Part = TypeVar("Part", bound=nn.Module)


def new_fuser(card: Card) -> Fuser:
    return Fuser(len(card.classes), links_of(card.edges, len(card.usvs)), card.fusion)


@dataclass(frozen=True)
class Bundle:
    """Reads each part only when asked, so that a USV needs only its own network's files."""

    folder: Path
    card: Card

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(folder, read_card(folder))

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
        return self._load(new_fuser(self.card), FUSION)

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
