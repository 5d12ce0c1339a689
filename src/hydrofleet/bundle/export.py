"""One ONNX file from waveform to scores, for boats and tools without hydrofleet."""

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

# `audio.quantised`. Its rounding noise is what the network has learned to find in empty bands.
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
scoring (float[batch, {shape}] {given}, float[batch, {classes}] logits)
    => (float[batch, {classes}] scores) <int64[1] last = {{1}}> {{
    row = Flatten({given})
    top = ReduceMax(row, last)
    bottom = ReduceMin(row, last)
    varies = Greater(top, bottom)
    factor = CastLike(varies, logits)
    counted = Mul(logits, factor)
    scores = Softmax(counted)
}}
"""


def export(folder: Path, usv: str | None, path: Location) -> dict[str, Any]:
    """Returns what the file says of itself."""
    metadata = read_metadata(folder)
    usv = metadata.usv_named(usv)
    if not metadata.has_graphs(usv):
        backbone = metadata.models[metadata.network_of(usv)].backbone
        cause = metadata.without_onnx.get(backbone, "its export failed")
        raise UserError(f"ONNX cannot express {backbone} ({cause}). Use another model.backbone.")
    stages = [onnx.load(metadata.checked(folder / name)) for name in metadata.graphs(usv)]
    given, shape, input_facts = {
        AUDIO: ("waveform", [SAMPLES], {"sample_rate": RATE, "samples": SAMPLES}),
        IMAGES: ("maps", [3, *metadata.front_end.size], {"pixels": metadata.front_end.size[0]}),
    }[metadata.front_end.modality]
    sizes = {"shape": ", ".join(map(str, shape)), "classes": len(metadata.classes)}
    scoring = parser.parse_graph(_SCORING.format(given=given, **sizes))
    graphs = [*(own.graph for own in stages), scoring]
    if given == "waveform":
        for node in graphs[0].node:
            node.input[:] = ["rounded" if name == given else name for name in node.input]
        graphs[0].input[0].name = "rounded"
        graphs.insert(0, parser.parse_graph(_ROUNDING.format(**sizes)))
    model = _chained(graphs, like=stages[0])
    facts = {
        **input_facts,
        "classes": metadata.classes,
        "usv": usv,
        "simulated": metadata.simulated,
    }
    texts = {name: own if isinstance(own, str) else json.dumps(own) for name, own in facts.items()}
    onnx.helper.set_model_props(model, texts)
    onnx.checker.check_model(model)
    with replacing(path) as partial:
        partial.write_bytes(model.SerializeToString())
    return facts


def _chained(graphs: list[onnx.GraphProto], *, like: onnx.ModelProto) -> onnx.ModelProto:
    """Stages meet by the names of their inputs and outputs. All other names are made their own."""
    whole = onnx.GraphProto(name="hydrofleet", input=graphs[0].input[:1])
    for number, graph in enumerate(graphs):
        own = compose.add_prefix_graph(
            graph, f"{number}/", rename_inputs=False, rename_outputs=False
        )
        whole.node.extend(own.node)
        whole.initializer.extend(own.initializer)
    outputs = {own.name: own for graph in graphs for own in graph.output}
    whole.output.extend(outputs[name] for name in ("scores", "novelty") if name in outputs)
    return onnx.helper.make_model(
        whole,
        ir_version=like.ir_version,
        opset_imports=like.opset_import,
        producer_name="hydrofleet",
        producer_version=version("hydrofleet"),
    )
