import logging

import numpy as np
import onnx
import pytest
import torch

from hydrofleet.config.settings import Architecture, FrontEnd
from hydrofleet.errors import NotExportable
from hydrofleet.models.export_stages import ClassifierStage, NoveltyStage
from hydrofleet.models.network import Network
from hydrofleet.models.novelty import Novelty
from hydrofleet.models.onnx_runtime import OnnxGraph

IMAGES = FrontEnd(kind="image", pixels=32)


@pytest.fixture(autouse=True)
def templates(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/hydrofleet/graphs"


def classifier(seed):
    torch.manual_seed(seed)
    network = Network(IMAGES, Architecture(backbone="compact", widths=(8, 8, 8, 8)), 3)
    network.backbone(torch.randn(4, 3, 32, 32))  # which moves the batch norms' statistics
    return ClassifierStage(IMAGES, network)


def novelty(known):
    torch.manual_seed(0)
    return NoveltyStage(FrontEnd(), Novelty(torch.randn(known, 240)))


def assert_agrees_with_torch(stage):
    graph = OnnxGraph(stage.onnx())
    for clips in 1, 3:
        arrays = {name: torch.randn(clips, *stage.shapes[name]).numpy() for name in stage.inputs}
        for name, expected in stage.on("cpu")(arrays).items():
            np.testing.assert_allclose(graph(arrays)[name], expected, rtol=1e-4, atol=1e-5)


def test_one_template_serves_any_weights_and_any_batch(templates):
    for stage in classifier(0), classifier(1), novelty(1), novelty(50):
        assert_agrees_with_torch(stage)
    assert len(list(templates.iterdir())) == 2


def test_a_model_has_the_same_bytes_whatever_the_cache_holds(templates, tmp_path, monkeypatch):
    novelty(50).onnx()
    (template,) = templates.iterdir()
    written = template.stat().st_mtime_ns
    from_template = novelty(7).onnx()
    assert template.stat().st_mtime_ns == written
    template.write_bytes(template.read_bytes()[:100])
    assert novelty(7).onnx() == from_template
    monkeypatch.setenv("XDG_CACHE_HOME", str(template))  # where no folder can be made
    assert novelty(7).onnx() == from_template


def test_a_graph_is_optimised_and_names_no_source_file_and_nothing_is_printed(capfd, caplog):
    caplog.set_level(logging.INFO)
    content = classifier(0).onnx()
    graph = onnx.load_from_string(content).graph
    weights = {weight.name for weight in graph.initializer}
    assert not [node for node in graph.node if weights >= set(node.input)]
    # Three batch norms follow a pooling, so they cannot be merged into a convolution.
    assert [node.op_type for node in graph.node].count("BatchNormalization") == 3
    assert [value.name for value in graph.input] == ["maps"]
    assert b"compact.py" not in content
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


class MissingOperator(torch.nn.Module):
    def forward(self, features):
        return features.maps.flatten(1).cummax(1).values, features.profile


class Branching(torch.nn.Module):
    def forward(self, features):
        return features.maps.flatten(1) * (2 if features.maps.sum() > 0 else 3), features.profile


class FixedBatch(torch.nn.Module):
    def forward(self, features):
        return features.maps.flatten(1) + torch.ones(2, 1), features.profile


@pytest.mark.parametrize(
    ("network", "cause"),
    [(MissingOperator, "cummax"), (Branching, "data-dependent"), (FixedBatch, "ranges")],
)
def test_an_export_that_fails_gives_its_cause_and_prints_nothing(network, cause, capfd):
    with pytest.raises(NotExportable, match=cause):
        ClassifierStage(IMAGES, network()).onnx()
    assert capfd.readouterr() == ("", "")
