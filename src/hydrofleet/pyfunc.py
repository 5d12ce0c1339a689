"""What `mlflow.pyfunc.load_model` makes of a version. Each bundle's MLmodel names this module."""

import io
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hydrofleet.errors import UserError
from hydrofleet.model import Model


class _Pyfunc(Model):
    def predict(self, files: Any, params: Any = None) -> pd.DataFrame:  # type: ignore[override]
        """A row for each window of some files, which are paths or their own bytes."""
        if isinstance(files, str | PathLike | bytes):
            files = [files]
        elif isinstance(files, pd.DataFrame):
            files = files["path"] if "path" in files else files.iloc[:, 0]
        rows = (
            {"input": number, **window}
            for number, file in enumerate(files)
            for window in self._windows(file)
        )
        return pd.DataFrame(rows)

    def _windows(self, file: Any) -> Iterator[dict[str, Any]]:
        if isinstance(file, bytes):
            return self.predictor.label(io.BytesIO(file))
        if isinstance(file, str | PathLike):
            return iter(super().predict(file))
        raise UserError(f"The model takes files, as paths or as bytes, not {type(file).__name__}.")


def _load_pyfunc(folder: str, model_config: Mapping[str, Any] | None = None) -> _Pyfunc:
    return _Pyfunc(Path(folder), (model_config or {}).get("usv") or None)
