"""MLflow: a parent run for each pipeline run, and a child for each step and USV."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch
from urllib.parse import unquote

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from hydrofleet.errors import StorageError, explanation
from hydrofleet.registry.database import DATABASE
from hydrofleet.storage.store import Store
from hydrofleet.storage.writing import atomic

EXPERIMENT = "hydrofleet"
# Without it, the UI opens on a page about language models.
_KIND = {"mlflow.experimentKind": "custom_model_development"}
_ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def server_of(store: Store) -> str:
    """MLflow's server, if any. Others could not reach the files of a store that is a folder."""
    address = os.environ.get("MLFLOW_TRACKING_URI", "")
    return address if store.bucket and address.startswith(("http://", "https://")) else ""


def is_tracked(store: Store) -> bool:
    """Whether there is a database. Connecting would make one."""
    return bool(server_of(store)) or (store.root / DATABASE).exists()


def tracking_uri(store: Store) -> str:
    return server_of(store) or f"sqlite:///{store.root / DATABASE}"


def connect(store: Store) -> MlflowClient:
    if not is_tracked(store):
        _make_database(store)
    try:
        return MlflowClient(tracking_uri(store), tracking_uri(store))
    except Exception as error:
        if message := explanation(error):
            raise StorageError(message) from None
        raise


@contextmanager
def logging_a_failure() -> Iterator[None]:
    """For noting a failure, which must neither hide it nor wait minutes for a server."""
    with suppress(Exception), patch.dict(os.environ, MLFLOW_HTTP_REQUEST_MAX_RETRIES="1"):
        yield


def _make_database(store: Store) -> None:
    """Whole or not at all. MLflow cannot open one whose making was cut off."""
    with Store(store.root / ".making").locked():  # The caller may hold the store's lock.
        if not is_tracked(store):
            with atomic(store.root / DATABASE) as partial:
                address = f"sqlite:///{partial}"
                MlflowClient(address, address).search_registered_models()


def open_experiment(store: Store) -> str:
    """The experiment's id, once it exists, is not in the bin, and knows where the store is now."""
    client, artifacts = connect(store), store.address("artifacts")
    try:
        if not client.get_experiment_by_name(EXPERIMENT):
            client.create_experiment(EXPERIMENT, artifacts, _KIND)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    experiment = client.get_experiment_by_name(EXPERIMENT)
    assert experiment
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    before = experiment.artifact_location
    if unquote(before) != unquote(artifacts) and not server_of(store):
        # MLflow has no call for this, and would go on writing to the folder that was moved.
        with closing(sqlite3.connect(store.root / DATABASE)) as database, database:
            old, new = (uri.removesuffix("artifacts") for uri in (before, artifacts))
            for table, column in _ADDRESSES:
                database.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new)
                )
    return experiment.experiment_id


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str

    @classmethod
    def start(cls, store: Store, name: str) -> Self:
        client = connect(store)
        return cls(client, client.create_run(open_experiment(store), run_name=name).info.run_id)

    def child(self, name: str) -> Self:
        experiment = self.client.get_run(self.id).info.experiment_id
        run = self.client.create_run(
            experiment, run_name=name, tags={"mlflow.parentRunId": self.id}
        )
        return type(self)(self.client, run.info.run_id)

    def rename(self, name: str) -> None:
        self.client.update_run(self.id, name=name)

    def params(self, values: Mapping[str, Any]) -> None:
        self.client.log_batch(self.id, params=[Param(k, str(v)[:6_000]) for k, v in values.items()])

    def tags(self, values: Mapping[str, Any]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(k, str(v)) for k, v in values.items()])

    def metrics(self, values: Mapping[str, float], step: int = 0) -> None:
        now = round(1_000 * time.time())
        self.client.log_batch(self.id, [Metric(k, float(v), now, step) for k, v in values.items()])

    def artifact(self, path: Path) -> None:
        self.client.log_artifact(self.id, str(path))

    def end(self, status: str = "FINISHED") -> None:
        self.client.set_terminated(self.id, status)

    def abandon(self, status: str) -> None:
        self.end_children(status)
        self.end(status)

    def end_children(self, status: str) -> None:
        """End the runs under this one that a killed step left open."""
        run = self.client.get_run(self.id)
        unfinished = f"tags.mlflow.parentRunId = '{self.id}' AND attributes.status = 'RUNNING'"
        for child in self.client.search_runs([run.info.experiment_id], unfinished):
            type(self)(self.client, child.info.run_id).abandon(status)


def metric_name(text: str) -> str:
    """A user's name for a class or a USV, in the characters that MLflow allows in a key."""
    return re.sub(r"[^\w\- ]", "_", text)[:80]
