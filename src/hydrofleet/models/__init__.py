"""The networks, their calibration and novelty score, and their export to ONNX."""
