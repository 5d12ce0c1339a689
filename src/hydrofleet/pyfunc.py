"""The model that `mlflow.pyfunc.load_model` returns. Each bundle's MLmodel names this module."""

import base64
import io
import os
import sys
import traceback
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from hydrofleet.errors import UserError
from hydrofleet.model import Model


class _Pyfunc(Model):
    def predict(self, files: Any, params: Any = None) -> pd.DataFrame:  # type: ignore[override]
        """A table with a row for each window of each file."""
        windows = self._served_windows if _is_served() else self._windows
        rows = (
            {"input": number, **window}
            for number, file in enumerate(_as_files(files))
            for window in windows(file)
        )
        return pd.DataFrame(rows)

    def _windows(self, file: Any) -> list[dict[str, Any]]:
        if isinstance(file, bytes):
            return list(self.predictor.label(io.BytesIO(file)))
        return super().predict(file)

    def _served_windows(self, file: Any) -> list[dict[str, Any]]:
        """Text is decoded as base64. A `Path` is still read, as no request can carry one."""
        try:
            content = file if isinstance(file, bytes | PathLike) else base64.b64decode(file)
            return self._windows(content)
        except (UserError, ValueError, TypeError) as error:
            raise MlflowException.invalid_parameter_value(
                "Served by MLflow, the model reads no paths. Send each file's bytes, in base64. "
                f"This input failed: {error}."
            ) from None


def _is_served() -> bool:
    """Whether any part of MLflow or MLServer, except the model's wrapper, is on the call stack.

    This also keeps paths from servers that we do not know of. The environment variable covers
    calls from other threads.
    """
    callers = {
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())
    }
    return "_MLFLOW_IS_IN_SERVING_ENVIRONMENT" in os.environ or any(
        name.startswith(("mlflow.", "mlserver")) for name in callers - {"mlflow.pyfunc"}
    )


def _as_files(files: Any) -> Iterable[Any]:
    if isinstance(files, pd.DataFrame | Mapping):
        column = "path" if "path" in files else next(iter(files), None)
        files = [] if column is None else files[column]
    if isinstance(files, str | bytes | bytearray | memoryview) or not isinstance(files, Iterable):
        return [files]
    return files


def _load_pyfunc(folder: str, model_config: Mapping[str, Any] | None = None) -> _Pyfunc:
    return _Pyfunc(Path(folder), (model_config or {}).get("usv") or None)
