"""Writing a bundle: weights for torch, graphs for ONNX Runtime, and the card."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from hydrofleet import card as names
from hydrofleet.card import Card
from hydrofleet.errors import NotExportable
from hydrofleet.formats import file_hash, write_json
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.sender import Sender
from hydrofleet.fusion_weights import write_fusion
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.stages import Classifying, Doubting, front_end_onnx
from hydrofleet.models.weights import save_weights
from hydrofleet.settings import OWN_BACKBONES

# Without a run id or a time, so that one model has one set of bytes.
_FOR_MLFLOW = "flavors: {python_function: {loader_module: hydrofleet.pyfunc, config: {usv: ''}}}"


def pack(
    folder: Path,
    card: Card,
    networks: Sequence[Network],
    fusion: tuple[list[Sender], Fuser] | None,
    novelty: Novelty | None,
) -> None:
    """The card comes last, with the hash of everything else in `folder`."""
    weights: dict[str, nn.Module] = {}
    graphs, without_onnx = {}, {}
    for number, network in enumerate(networks):
        weights[names.NETWORK.format(number)] = network
        try:
            graphs[names.NETWORK_GRAPH.format(number)] = Classifying(card.front_end, network).onnx()
        except NotExportable as error:
            if (backbone := card.models[number].backbone) in OWN_BACKBONES:
                raise
            without_onnx[backbone] = str(error)
    if fusion:
        write_fusion(folder, *fusion)
    if novelty:
        weights[names.NOVELTY] = novelty
        graphs[names.NOVELTY_GRAPH] = Doubting(card.front_end, novelty).onnx()
        graphs[names.FRONT_END_GRAPH] = front_end_onnx(card.front_end)
    for name, part in weights.items():
        save_weights(part, folder / name)
    for name, graph in graphs.items():
        (folder / name).write_bytes(graph)
    (folder / "MLmodel").write_text(_FOR_MLFLOW)
    files = {path.name: file_hash(path) for path in sorted(folder.iterdir())}
    write_json(
        folder / names.CARD, card.model_dump() | {"without_onnx": without_onnx, "files": files}
    )
