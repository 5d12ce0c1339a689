"""Exports a module to ONNX.

torch.export takes seconds for each graph. So each graph is cached as a template whose weights are
inputs, and later modules of the same architecture only fill in their weights.
"""

import io
import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress

import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.optimizer import optimize_ir
from platformdirs import user_cache_path
from torch import nn

from hydrofleet.errors import NotExportable
from hydrofleet.storage.atomic import atomic
from hydrofleet.storage.code_hash import code_hash
from hydrofleet.storage.formats import digest

OPSET = 18
_IR_VERSION = 8  # the oldest that has this opset, for old runtimes
_LIBRARIES = "torch", "timm", "onnx", "onnx-ir", "onnxscript", "librosa", "pywavelets"

type Shapes = dict[str, tuple[int, ...]]  # each input's shape for one clip


def to_onnx(module: nn.Module, inputs: Shapes, outputs: Sequence[str]) -> bytes:
    """Export for any batch size. The module's repr must show every setting that shapes it."""
    weights = module.cpu().eval().state_dict()
    with _quietly():
        model = ir.from_proto(_cached_template(module, inputs, outputs))
        for value in [value for value in model.graph.inputs if value.name in weights]:
            model.graph.inputs.remove(value)
            weight = weights[str(value.name)].numpy()
            # The template's shape may differ: novelty has a row for each training profile.
            value.const_value, value.shape = ir.tensor(weight), ir.Shape(weight.shape)
            model.graph.register_initializer(value)
        if weights:
            _optimise(model)
    return _to_proto(model).SerializeToString()


def _cached_template(module: nn.Module, inputs: Shapes, outputs: Sequence[str]) -> onnx.ModelProto:
    code = code_hash("models.export_stages", libraries=_LIBRARIES)
    name = f"{digest(code, repr(module), inputs, outputs)}.onnx"
    folder = user_cache_path("hydrofleet") / "graphs"
    with suppress(OSError, onnx.checker.ValidationError):  # missing or damaged
        onnx.checker.check_model(folder / name)
        return onnx.load(folder / name)
    template = _template(module, inputs, outputs)
    with suppress(OSError):  # a read-only home only costs time
        folder.mkdir(parents=True, exist_ok=True)
        with atomic(folder / name) as partial:
            partial.write_bytes(template.SerializeToString())
    return template


def _template(module: nn.Module, inputs: Shapes, outputs: Sequence[str]) -> onnx.ModelProto:
    model = _export(module, inputs, outputs)
    graph = model.graph
    for name in module.state_dict():
        if name in graph.initializers:
            graph.inputs.append(weight := graph.initializers.pop(name))
            weight.const_value = None
    _optimise(model)
    for unused in [value for value in graph.inputs if not value.uses()]:
        graph.inputs.remove(unused)
    return _to_proto(model)


@torch.no_grad()
def _export(module: nn.Module, inputs: Shapes, outputs: Sequence[str]) -> ir.Model:
    try:
        program = torch.onnx.export(
            module,
            tuple(torch.ones(2, *shape) for shape in inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=[{0: "batch"}] * len(inputs),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise NotExportable(str(cause).partition("\n")[0][:200]) from error
    assert program is not None
    return program.model


def _optimise(model: ir.Model) -> None:
    """Precompute constants, and merge batch norms into their convolutions."""
    optimize_ir(model, input_size_limit=sys.maxsize)


def _to_proto(model: ir.Model) -> onnx.ModelProto:
    """Serialise without the exporter's metadata, which holds stack traces, or inner shapes."""
    ClearMetadataAndDocStringPass()(model)
    model.ir_version = _IR_VERSION
    for value in (*model.graph.inputs, *model.graph.outputs):
        value.metadata_props.clear()
    proto = ir.to_proto(model)
    proto.graph.ClearField("value_info")
    return proto


@contextmanager
def _quietly() -> Iterator[None]:
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
