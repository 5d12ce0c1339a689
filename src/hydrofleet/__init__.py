"""Teach a fleet of unmanned surface vehicles to recognise ships by their sound, from few labels."""

import os
from typing import TYPE_CHECKING

from hydrofleet import errors as errors

if TYPE_CHECKING:
    from hydrofleet.model import Model

# MLflow and the model hub read these as they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")


def load_model(
    model: "str | int | os.PathLike[str]" = "champion", usv: str | None = None
) -> "Model":
    """The champion, `latest`, a version, or a bundle's folder or s3:// address."""
    from hydrofleet.model import Model

    return Model(model, usv)
