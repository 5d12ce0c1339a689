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
    """Load a trained model, to predict with one USV's network.

    - `model` is `"champion"`, `"latest"`, a version number, or a bundle's folder or `s3://`
      address. A folder is a `pathlib.Path`, or text with a slash in it, as in `"./model"`.
      Aliases and version numbers are looked up in the store that `HYDROFLEET_HOME` and
      `HYDROFLEET_STORE` name. A folder or an address needs no model registry.
    - `usv` names the USV whose network to use. The default is the fleet's first USV.

    Returns a `Model`. Its `classes` attribute lists the names of the classes.

    Raises `hydrofleet.errors.UserError` if there is no such model or USV, if no model has been
    promoted to champion, or if the bundle is damaged or cannot be fetched.
    """
    from hydrofleet.model import Model  # here, so that the command line starts quickly

    return Model(model, usv)
