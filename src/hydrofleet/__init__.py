"""Teach a fleet of unmanned surface vehicles to recognise ships by their sound, from few labels."""

import os

# MLflow and the model hub read these as they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
