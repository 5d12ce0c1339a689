"""Runs a stage of a model with ONNX Runtime, which on a CPU is quicker and lighter than torch."""

from collections.abc import Callable
from pathlib import Path

import onnxruntime

from hydrofleet.storage.arrays import Arrays

# A stage picks its inputs by name from the arrays that it is given, and returns its outputs.
InferenceStage = Callable[[Arrays], Arrays]
GPU_BATCH = 64  # clips at a time in torch; an ONNX graph takes one clip on each core


class OnnxGraph:
    """An `InferenceStage` that several threads may call at once."""

    def __init__(self, model: Path | bytes) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # One clip has too little work to share: two threads on it lost 40% of the throughput.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3  # errors only
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.inputs = [value.name for value in self.session.get_inputs()]
        self.outputs = [value.name for value in self.session.get_outputs()]

    def __call__(self, arrays: Arrays) -> Arrays:
        results = self.session.run(None, {name: arrays[name] for name in self.inputs})
        return dict(zip(self.outputs, results, strict=True))
