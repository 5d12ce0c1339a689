"""Running part of a model with ONNX Runtime, which on a CPU is quicker than torch and lighter."""

from collections.abc import Callable
from pathlib import Path

import onnxruntime

from hydrofleet.storage.arrays import Arrays

# A part of a model. It takes what it needs of some arrays, by name, and gives its own.
InferenceStage = Callable[[Arrays], Arrays]
GPU_BATCH = 64  # clips at a time for a stage in torch. Graphs take one on each core


class OnnxGraph:
    """A `InferenceStage` that several threads may call at once."""

    def __init__(self, model: Path | bytes) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # One clip has too little work to share: two threads on it lost 40% of the throughput.
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.inputs = [own.name for own in self.session.get_inputs()]
        self.outputs = [own.name for own in self.session.get_outputs()]

    def __call__(self, arrays: Arrays) -> Arrays:
        results = self.session.run(None, {name: arrays[name] for name in self.inputs})
        return dict(zip(self.outputs, results, strict=True))
