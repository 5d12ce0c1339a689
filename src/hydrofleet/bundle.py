"""A model version on disk: one folder that holds all that is needed to use it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from hydrofleet.card import NETWORK, NOVELTY, Card, read_card
from hydrofleet.clip import FRONT_END_REVISION
from hydrofleet.errors import UserError
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.sender import Sender
from hydrofleet.fusion_weights import read_fuser, read_sender
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.stages import Classifying, Doubting, Featurising, Part
from hydrofleet.models.weights import load_weights


@dataclass(frozen=True)
class Bundle:
    """Reads each part only when asked, so that a USV needs only its own network's files."""

    folder: Path
    card: Card

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(folder, read_card(folder))

    def require_our_front_end(self) -> None:
        if not self.card.suits_our_front_end:
            raise UserError(
                f"{self.folder} was trained on revision {self.card.front_end_revision} of the "
                f"front end, and this hydrofleet has {FRONT_END_REVISION}. It still predicts and "
                "serves. For anything else, train it again."
            )

    def require_whole(self) -> None:
        for name in self.card.files:
            self.card.checked(self.folder / name)

    @property
    def fuses(self) -> bool:
        return self.card.fuses

    def network(self, usv: str) -> Network:
        return self._network(self.card.network_of(usv))

    def networks(self) -> list[Network]:
        return self._for_each_usv(self._network)

    def senders(self) -> list[Sender]:
        return self._for_each_usv(partial(read_sender, self.folder, self.card))

    def fuser(self) -> Fuser:
        return read_fuser(self.folder, self.card)

    def parts(self, usv: str) -> list[Part]:
        """What `Card.graphs` holds, for torch."""
        front_end, novelty = self.card.front_end, self.novelty()
        network = Classifying(front_end, self.network(usv))
        if novelty is None:
            return [network]
        return [Featurising(front_end), network, Doubting(front_end, novelty)]

    def novelty(self) -> Novelty | None:
        """Images have none."""
        if NOVELTY not in self.card.files:
            return None
        return Novelty.load(self.card.checked(self.folder / NOVELTY))

    def _network(self, number: int) -> Network:
        self.require_our_front_end()
        network = Network(self.card.front_end, self.card.models[number], len(self.card.classes))
        load_weights(network, self.card.checked(self.folder / NETWORK.format(number)))
        return network.eval()

    def _for_each_usv[Weights](self, load: Callable[[int], Weights]) -> list[Weights]:
        loaded = [load(number) for number in range(len(self.card.models))]
        return [loaded[number] for number in self.card.networks]
