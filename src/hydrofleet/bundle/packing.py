"""Writing a bundle: weights for torch, graphs for ONNX Runtime, and the metadata."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from hydrofleet.bundle import metadata as names
from hydrofleet.bundle.fusion_weights import write_fusion
from hydrofleet.bundle.metadata import BundleMetadata
from hydrofleet.config.settings import BACKBONE_SETTINGS
from hydrofleet.errors import NotExportable
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.sender import Sender
from hydrofleet.models.export_stages import ClassifierStage, NoveltyStage, front_end_onnx
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.weights import save_weights
from hydrofleet.storage.formats import file_hash, write_json

# This has no run id or time, so that the same model always has the same bytes.
_MLMODEL = "flavors: {python_function: {loader_module: hydrofleet.pyfunc, config: {usv: ''}}}"


def pack(
    folder: Path,
    metadata: BundleMetadata,
    networks: Sequence[Network],
    fusion: tuple[list[Sender], Fuser] | None,
    novelty: Novelty | None,
) -> None:
    """Write the model into `folder`. The metadata comes last, as it holds every file's hash."""
    weights: dict[str, nn.Module] = {}
    graphs, without_onnx = {}, {}
    for number, network in enumerate(networks):
        weights[names.NETWORK.format(number)] = network
        try:
            stage = ClassifierStage(metadata.front_end, network)
            graphs[names.NETWORK_GRAPH.format(number)] = stage.onnx()
        except NotExportable as error:
            if (backbone := metadata.models[number].backbone) in BACKBONE_SETTINGS:
                raise
            without_onnx[backbone] = str(error)
    if fusion:
        write_fusion(folder, *fusion)
    if novelty:
        weights[names.NOVELTY] = novelty
        graphs[names.NOVELTY_GRAPH] = NoveltyStage(metadata.front_end, novelty).onnx()
        graphs[names.FRONT_END_GRAPH] = front_end_onnx(metadata.front_end)
    for name, module in weights.items():
        save_weights(module, folder / name)
    for name, graph in graphs.items():
        (folder / name).write_bytes(graph)
    (folder / "MLmodel").write_text(_MLMODEL)
    files = {path.name: file_hash(path) for path in sorted(folder.iterdir())}
    document = metadata.model_dump() | {"without_onnx": without_onnx, "files": files}
    write_json(folder / names.METADATA, document)
