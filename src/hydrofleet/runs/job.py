"""The job: what every step of one pipeline run shares."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from hydrofleet.config.recipe import with_settings
from hydrofleet.config.settings import Recipe, Settings
from hydrofleet.data.dataset import Dataset
from hydrofleet.errors import Pruned
from hydrofleet.registry.tracking import Run, connect, logging_a_failure
from hydrofleet.storage.code_hash import code_hash
from hydrofleet.storage.formats import digest, read_json, write_json
from hydrofleet.storage.store import Store, open_store
from hydrofleet.util.topology import Edge

GROUP_KEYS = "validation-keys.json"  # each validation group's keys, to look up in any ledger
WEIGHTS = "weights.safetensors"
# For each kind of entry, the modules whose code decides what it holds.
_SOURCE_MODULES = {
    "backbones": ("steps.pretrain", "config.settings"),
    "networks": ("runs.trainers", "data.dataset", "config.settings"),
    "bundles": ("steps.fuse", "data.dataset"),
    "evaluations": ("evaluation.scoring", "runs.figures", "data.dataset"),
    "search": ("studies.in_process", "data.dataset", "config.settings"),
}


class TrackedRun(Settings):
    """A run in MLflow, and its files in the store."""

    home: str
    bucket: str
    run_id: str

    @cached_property
    def store(self) -> Store:
        return open_store(self.home, self.bucket)

    @cached_property
    def run(self) -> Run:
        return Run(connect(self.store), self.run_id)

    @property
    def folder(self) -> str:
        """The entry for this run's files, such as its report."""
        return f"runs/{self.run_id}"

    def save(self, name: str, document: Mapping[str, Any]) -> Path:
        """Write a document of this run, for a later step to `load`."""
        with self.store.writing(self._document(name)) as path:
            write_json(path, document)
        return self.store.path(self._document(name))

    def load(self, name: str) -> dict[str, Any]:
        return read_json(self.store.path(self._document(name)))

    def save_outcome(self, outcome: Mapping[str, Any]) -> str:
        """Returns the outcome's entry, which the pipeline returns in turn."""
        self.save("outcome", outcome)
        return self._document("outcome")

    def _document(self, name: str) -> str:
        return f"{self.folder}/{name}.json"


class Job(TrackedRun):
    """Ingest makes the job. `dataset`, `sonar`, `start` and `sea` name entries in the store."""

    recipe: Recipe
    dataset: str
    sonar: str | None
    start: str | None  # the weights of `start.folder`, or an earlier version's bundle
    sea: list[str]  # shards of `noise.folder`
    backbones: dict[str, str]  # of the USVs that do not have the recipe's
    edges: list[Edge]

    @cached_property
    def data(self) -> Dataset:
        return Dataset.load(self.store.path(self.dataset))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What ingest found in the data."""
        return self.load("data")

    def variant(self, recipe: Recipe, run: Run) -> "Job":
        """A job with the same data, under another recipe and run."""
        return Job.model_validate(self.model_dump() | {"recipe": recipe, "run_id": run.id})

    def of_usv(self, name: str) -> "Job":
        """The job with that USV's backbone."""
        if name not in self.backbones:
            return self
        recipe = with_settings(self.recipe, {"model.backbone": self.backbones[name]})
        return self.model_copy(update={"recipe": recipe})

    def title(self, network: str) -> str:
        """The network's name, with its backbone if the fleet has several."""
        return f"{network} ({self.recipe.model.backbone})" if self.backbones else network

    @property
    def report(self) -> Path:
        return self.store.path(f"{self.folder}/report.html")

    def entry(self, kind: str, *inputs: Any) -> str:
        """The name of what is made from `inputs`. If it exists, the work is done."""
        code = code_hash(*_SOURCE_MODULES[kind], libraries=("torch", "timm"))
        hardware = self.recipe.device, self.recipe.precision
        return f"{kind}/{digest(code, self.recipe.seed, hardware, inputs)}"

    def weights(self, entry: str) -> Path:
        return self.store.path(entry) / WEIGHTS

    @contextmanager
    def step(self, name: str) -> Iterator[Run]:
        """Open a child run in MLflow. If the step fails, the parent run is marked as failed too."""
        child = self.run.child(name)
        try:
            yield child
        except Pruned:
            child.end("KILLED")
            raise
        except BaseException as error:
            # MLflow, or its disk, may be what failed.
            with logging_a_failure():
                self.run.tags({"failure": f"{name}: {error}"[:5_000]})
                child.end("FAILED")
                self.run.end("FAILED")
            raise
        child.end()
