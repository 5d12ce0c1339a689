"""Saving and loading a bundle's senders and fuser. A boat loads them without PyTorch."""

from collections.abc import Sequence
from pathlib import Path

from hydrofleet.bundle.metadata import FUSION, SENDER, BundleMetadata
from hydrofleet.fusion.broad_head import BroadHead
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.sender import Sender
from hydrofleet.storage.arrays import read_arrays, write_arrays
from hydrofleet.util.topology import links_of

_FUSER_ARRAYS = "centre", "spread", "trust", "blend"


def new_fuser(metadata: BundleMetadata) -> Fuser:
    links = links_of(metadata.edges, len(metadata.usvs))
    return Fuser(len(metadata.classes), links, metadata.fusion)


def write_fusion(folder: Path, senders: Sequence[Sender], fuser: Fuser) -> None:
    head = {"head.enhancement": fuser.head.enhancement, "head.readout": fuser.head.readout}
    write_arrays(folder / FUSION, {name: getattr(fuser, name) for name in _FUSER_ARRAYS} | head)
    for network, sender in enumerate(senders):
        arrays = {"projection.weight": sender.weight, "projection.bias": sender.bias}
        write_arrays(folder / SENDER.format(network), arrays)


def read_sender(folder: Path, metadata: BundleMetadata, network: int) -> Sender:
    arrays = read_arrays(metadata.verified(folder / SENDER.format(network)))
    return Sender(arrays["projection.weight"], arrays["projection.bias"])


def read_fuser(folder: Path, metadata: BundleMetadata) -> Fuser:
    fuser = new_fuser(metadata)
    arrays = read_arrays(metadata.verified(folder / FUSION))
    for name in _FUSER_ARRAYS:
        getattr(fuser, name)[:] = arrays[name]
    fuser.head = BroadHead(arrays["head.enhancement"], arrays["head.readout"])
    return fuser
