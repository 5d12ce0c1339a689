"""Lets MLflow find a version's bundle in a store that has been moved, copied or mounted elsewhere.

MLflow records a version's absolute address, and would fail on a stale one before it loads
hydrofleet. So pyproject.toml registers this module as MLflow's model registry on SQLite. Other
models are not affected.
"""

from pathlib import Path
from typing import Any

from mlflow.environment_variables import MLFLOW_ENABLE_WORKSPACES
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore
from mlflow.store.model_registry.sqlalchemy_workspace_store import WorkspaceAwareSqlAlchemyStore

from hydrofleet.registry.database import MODEL


def sqlite_registry(store_uri: str) -> Any:
    base: Any = WorkspaceAwareSqlAlchemyStore if MLFLOW_ENABLE_WORKSPACES.get() else SqlAlchemyStore
    registry = base(store_uri)
    recorded_address = registry.get_model_version_download_uri
    root = Path(registry.engine.url.database or "").absolute().parent

    def address(name: str, version: str) -> str:
        entry = name == MODEL and registry.get_model_version(name, version).tags.get("bundle")
        if entry and (root / entry).is_dir():
            return (root / entry).as_uri()
        return recorded_address(name, version)

    registry.get_model_version_download_uri = address
    return registry
