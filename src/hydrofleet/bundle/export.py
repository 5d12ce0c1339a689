"""Exporting a model as one ONNX file from waveform to scores, for use without hydrofleet."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
from onnx import compose, parser

from hydrofleet.bundle.metadata import read_metadata
from hydrofleet.config.clip import RATE, SAMPLES
from hydrofleet.config.modality import AUDIO, IMAGES
from hydrofleet.errors import UserError
from hydrofleet.storage.locations import Location
from hydrofleet.storage.writing import replacing

# This is `windowing.quantised` in ONNX. The network expects its rounding noise in empty bands.
_ROUNDING = """
rounding (float[batch, {shape}] waveform) => (float[batch, {shape}] rounded)
    <int64[1] last = {{1}}, float counts = {{32767}}, float tiny = {{1e-37}}> {{
    offset = ReduceMean(waveform, last)
    roughly = Sub(waveform, offset)
    rest = ReduceMean(roughly, last)
    centred = Sub(roughly, rest)
    sizes = Abs(centred)
    peak = ReduceMax(sizes, last)
    fraction = Div(peak, counts)
    step = Max(fraction, tiny)
    steps = Div(centred, step)
    whole = Round(steps)
    rounded = Mul(whole, step)
}}
"""
# As in `predict`, a blank input has equal scores.
_SCORING = """
scoring (float[batch, {shape}] {input}, float[batch, {classes}] logits)
    => (float[batch, {classes}] scores) <int64[1] last = {{1}}> {{
    row = Flatten({input})
    top = ReduceMax(row, last)
    bottom = ReduceMin(row, last)
    varies = Greater(top, bottom)
    factor = CastLike(varies, logits)
    counted = Mul(logits, factor)
    scores = Softmax(counted)
}}
"""


def export(folder: Path, usv: str | None, path: Location) -> dict[str, Any]:
    """Write one USV's model to `path`, and return the properties that the file records."""
    metadata = read_metadata(folder)
    usv = metadata.usv_named(usv)
    if not metadata.has_graphs(usv):
        backbone = metadata.backbone_of(usv)
        cause = metadata.without_onnx.get(backbone, "its export failed")
        raise UserError(f"ONNX cannot express {backbone} ({cause}). Use another model.backbone.")
    stages = [onnx.load(metadata.verified(folder / name)) for name in metadata.graphs(usv)]
    input_name, shape, input_props = {
        AUDIO: ("waveform", [SAMPLES], {"sample_rate": RATE, "samples": SAMPLES}),
        IMAGES: ("maps", [3, *metadata.front_end.size], {"pixels": metadata.front_end.size[0]}),
    }[metadata.front_end.modality]
    sizes = {"shape": ", ".join(map(str, shape)), "classes": len(metadata.classes)}
    graphs = [stage.graph for stage in stages]
    graphs.append(parser.parse_graph(_SCORING.format(input=input_name, **sizes)))
    if input_name == "waveform":
        for node in graphs[0].node:
            node.input[:] = ["rounded" if name == input_name else name for name in node.input]
        graphs[0].input[0].name = "rounded"
        graphs.insert(0, parser.parse_graph(_ROUNDING.format(**sizes)))
    model = _chain(graphs, like=stages[0])
    props = input_props | {"classes": metadata.classes, "usv": usv, "simulated": metadata.simulated}
    for key, value in props.items():
        model.metadata_props.add(key=key, value=value if type(value) is str else json.dumps(value))
    onnx.checker.check_model(model)
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
    return props


def _chain(graphs: list[onnx.GraphProto], *, like: onnx.ModelProto) -> onnx.ModelProto:
    """Connect graphs by the names of their inputs and outputs. Other names get a prefix."""
    chain = onnx.GraphProto(name="hydrofleet", input=graphs[0].input[:1])
    for number, graph in enumerate(graphs):
        part = compose.add_prefix_graph(
            graph, f"{number}/", rename_inputs=False, rename_outputs=False
        )
        chain.node.extend(part.node)
        chain.initializer.extend(part.initializer)
    outputs = {output.name: output for graph in graphs for output in graph.output}
    chain.output.extend(outputs[name] for name in ("scores", "novelty") if name in outputs)
    return onnx.helper.make_model(
        chain,
        ir_version=like.ir_version,
        opset_imports=like.opset_import,
        producer_name="hydrofleet",
        producer_version=version("hydrofleet"),
    )
