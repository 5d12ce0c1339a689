"""A bundle's senders and fuser on disk. A boat reads them without PyTorch."""

from collections.abc import Sequence
from pathlib import Path

from hydrofleet.arrays import read_arrays, write_arrays
from hydrofleet.card import FUSION, SENDER, Card
from hydrofleet.fusion.broad_head import BroadHead
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.graphs import links_of
from hydrofleet.fusion.sender import Sender

_FUSER_ARRAYS = "centre", "spread", "trust", "blend"


def new_fuser(card: Card) -> Fuser:
    return Fuser(len(card.classes), links_of(card.edges, len(card.usvs)), card.fusion)


def write_fusion(folder: Path, senders: Sequence[Sender], fuser: Fuser) -> None:
    head = {"head.enhancement": fuser.head.enhancement, "head.readout": fuser.head.readout}
    write_arrays(folder / FUSION, {name: getattr(fuser, name) for name in _FUSER_ARRAYS} | head)
    for network, sender in enumerate(senders):
        arrays = {"projection.weight": sender.weight, "projection.bias": sender.bias}
        write_arrays(folder / SENDER.format(network), arrays)


def read_sender(folder: Path, card: Card, network: int) -> Sender:
    arrays = read_arrays(card.checked(folder / SENDER.format(network)))
    return Sender(arrays["projection.weight"], arrays["projection.bias"])


def read_fuser(folder: Path, card: Card) -> Fuser:
    fuser, arrays = new_fuser(card), read_arrays(card.checked(folder / FUSION))
    for name in _FUSER_ARRAYS:
        getattr(fuser, name)[:] = arrays[name]
    fuser.head = BroadHead(arrays["head.enhancement"], arrays["head.readout"])
    return fuser
