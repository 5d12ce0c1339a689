"""The stages of inference, from waveform to scores. Each runs in torch or exports to ONNX."""

import inspect
from functools import cache

import torch
from torch import Tensor, nn

from hydrofleet.config.clip import SAMPLES
from hydrofleet.config.settings import FrontEnd
from hydrofleet.features import Extractor, Features, profile
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.onnx_runtime import InferenceStage, OnnxGraph
from hydrofleet.storage.arrays import Arrays


class ExportableStage(nn.Module):
    """A stage whose inputs are named by `forward`'s parameters, and its results by `outputs`."""

    outputs: tuple[str, ...]

    def __init__(self, front_end: FrontEnd) -> None:
        super().__init__()
        self.front_end = front_end
        self.inputs = list(inspect.signature(self.forward).parameters)
        self.shapes = {
            "waveform": (SAMPLES,),
            "maps": (front_end.channels, *front_end.size),
            "profile": (profile.WIDTH if front_end.modality.has_profile else 0,),
        }

    def extra_repr(self) -> str:
        return repr(self.front_end)

    def on(self, device: torch.device | str) -> InferenceStage:
        self.to(device).eval()

        @torch.no_grad()
        def run(arrays: Arrays) -> Arrays:
            results = self(*(torch.from_numpy(arrays[name]).to(device) for name in self.inputs))
            return dict(
                zip(self.outputs, (result.cpu().numpy() for result in results), strict=True)
            )

        return run

    def onnx(self) -> bytes:
        """Export the stage as a graph that takes batches of any size."""
        from hydrofleet.models.onnx_export import to_onnx  # onnxscript takes a second to import

        graph = to_onnx(self, {name: self.shapes[name] for name in self.inputs}, self.outputs)
        OnnxGraph(graph)  # a graph that cannot load must fail here, and not on a boat
        return graph


class FrontEndStage(ExportableStage):
    outputs = "maps", "profile", "levels"

    def __init__(self, front_end: FrontEnd) -> None:
        super().__init__(front_end)
        self.extractor = Extractor(front_end)

    def forward(self, waveform: Tensor) -> tuple[Tensor, ...]:
        maps, profiles = self.extractor(waveform).as_cached()
        return maps.float(), profiles, profile.band_levels(waveform, profiles)


class ClassifierStage(ExportableStage):
    outputs: tuple[str, ...] = "hidden", "logits"

    def __init__(self, front_end: FrontEnd, network: Network) -> None:
        super().__init__(front_end)
        self.network = network

    def forward(self, maps: Tensor, profile: Tensor) -> tuple[Tensor, ...]:
        return self.network(Features(maps, profile))


class EmbeddingStage(ClassifierStage):
    """The frozen part of a network that has a broad head."""

    outputs = ("description",)

    def forward(self, maps: Tensor, profile: Tensor) -> tuple[Tensor, ...]:
        return (self.network.embed(self.network.scaler(maps), profile),)


class NoveltyStage(ExportableStage):
    outputs = ("novelty",)

    def __init__(self, front_end: FrontEnd, novelty: Novelty) -> None:
        super().__init__(front_end)
        self.novelty = novelty

    def forward(self, profile: Tensor) -> tuple[Tensor, ...]:
        return (self.novelty(profile),)


@cache
def front_end_onnx(front_end: FrontEnd) -> bytes:
    """The front end's graph. It has no weights, so all of a study's models share it."""
    return FrontEndStage(front_end).onnx()
