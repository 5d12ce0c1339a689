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
from urllib.parse import unquote

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_MAX_RETRIES
from mlflow.exceptions import MlflowException

from hydrofleet.config.project import PROJECT
from hydrofleet.errors import StorageError, explanation
from hydrofleet.registry.database import DATABASE
from hydrofleet.storage.atomic import atomic
from hydrofleet.storage.store import Store

EXPERIMENT = PROJECT
# Without this tag, the UI opens on a page about language models.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_ADDRESS_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def server_of(store: Store) -> str:
    """The MLflow server's URL, if any. A store in a folder uses none, as its files are local."""
    address = os.environ.get("MLFLOW_TRACKING_URI", "")
    return address if store.bucket and address.startswith(("http://", "https://")) else ""


def is_tracked(store: Store) -> bool:
    """Whether the store has an MLflow database yet. Unlike `connect`, this creates none."""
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
    """While a failure is recorded, MLflow must neither hide it with an error nor retry for long."""
    retries = MLFLOW_HTTP_REQUEST_MAX_RETRIES.get()
    MLFLOW_HTTP_REQUEST_MAX_RETRIES.set(1)
    try:
        with suppress(Exception):
            yield
    finally:
        MLFLOW_HTTP_REQUEST_MAX_RETRIES.set(retries)


def _make_database(store: Store) -> None:
    """Create the database atomically, as MLflow cannot open a half-created one."""
    with Store(store.root / ".making").locked():  # The caller may hold the store's lock.
        if not is_tracked(store):
            with atomic(store.root / DATABASE) as partial:
                address = f"sqlite:///{partial}"
                MlflowClient(address, address).search_registered_models()


def open_experiment(store: Store) -> str:
    """Return the experiment's id. Create or restore it, and update its addresses, as needed."""
    client, artifacts = connect(store), store.address("artifacts")
    try:
        if not client.get_experiment_by_name(EXPERIMENT):
            client.create_experiment(EXPERIMENT, artifacts, _EXPERIMENT_TAGS)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    experiment = client.get_experiment_by_name(EXPERIMENT)
    assert experiment
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    recorded = experiment.artifact_location
    if unquote(recorded) != unquote(artifacts) and not server_of(store):
        # MLflow has no call for this, and would go on writing to the folder that was moved.
        with closing(sqlite3.connect(store.root / DATABASE)) as database, database:
            old, new = (uri.removesuffix("artifacts") for uri in (recorded, artifacts))
            for table, column in _ADDRESS_COLUMNS:
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                database.execute(update, (old, new))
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
        tags = {"mlflow.parentRunId": self.id}
        run = self.client.create_run(experiment, run_name=name, tags=tags)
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
