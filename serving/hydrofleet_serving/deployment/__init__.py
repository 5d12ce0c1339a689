"""Putting a model version on every USV, as KServe InferenceServices."""

READY_SECONDS = 900  # for a USV to pull the image, fetch its model and warm up
