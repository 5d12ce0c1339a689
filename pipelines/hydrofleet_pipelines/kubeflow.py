"""Starting runs on Kubeflow Pipelines, now or on a schedule."""

import io
import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import kfp
from kfp_server_api import ApiException
from urllib3.exceptions import HTTPError

from hydrofleet.config.project import PROJECT
from hydrofleet.errors import UserError
from hydrofleet.storage.formats import digest
from hydrofleet_pipelines.cluster import Cluster
from hydrofleet_pipelines.compiling import write_pipeline

TOKEN = "HYDROFLEET_KFP_TOKEN"
_ACCOUNT = "hydrofleet-pipeline"


def submit(host: str, name: str, cluster: Cluster, parameters: Mapping[str, Any]) -> dict[str, str]:
    with _compiled(name, cluster) as path, _connect(host) as client:
        arguments = _prepare_run(client, path, parameters)
        run = client.run_pipeline(job_name=f"{name} on {parameters['data']}"[:120], **arguments)
    return {"run_id": run.run_id, "url": f"{host}/#/runs/details/{run.run_id}"}


def schedule(
    host: str, title: str, cron: str, cluster: Cluster, parameters: Mapping[str, Any]
) -> dict[str, Any]:
    """Kubeflow cannot change a recurring run, so any earlier one of that `title` is disabled.

    Deleting it would kill a run that is under way.
    """
    fields = cron.split()
    if len(fields) != 5 or not re.fullmatch(r"[\w*/,? -]+", cron, re.ASCII):
        raise UserError(f"--cron takes five fields, such as '0 2 * * 0', not {cron!r}.")
    with _compiled("retraining", cluster) as path, _connect(host) as client:
        arguments = _prepare_run(client, path, parameters)
        listed = client.list_recurring_runs(
            page_size=100, experiment_id=arguments["experiment_id"], filter=_name_filter(title)
        )
        earlier = [run for run in listed.recurring_runs or [] if run.status != "DISABLED"]
        # Create before disabling, so that a refusal leaves the old schedule in force.
        new_id = client.create_recurring_run(
            job_name=title,
            cron_expression=" ".join(["0", *fields]),  # Kubeflow's first field is seconds.
            max_concurrency="1",
            no_catchup=True,
            **arguments,
        ).recurring_run_id
        for run in earlier:
            client.disable_recurring_run(run.recurring_run_id)
    url = f"{host}/#/recurringrun/details/{new_id}"
    return {"recurring_run_id": new_id, "replaced": bool(earlier), "url": url}


@contextmanager
def _compiled(name: str, cluster: Cluster) -> Iterator[Path]:
    """Compile before connecting, as Kubeflow's UI drops a connection after five idle seconds."""
    with tempfile.TemporaryDirectory() as folder:
        yield write_pipeline(name, cluster, Path(folder))


@contextmanager
def _connect(host: str) -> Iterator[Any]:
    if not host.startswith(("http://", "https://")):
        raise UserError("--kfp takes the address of Kubeflow's UI, such as http://127.0.0.1:8888.")
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield kfp.Client(host, existing_token=os.environ.get(TOKEN))
    except ApiException as error:
        reason = " ".join(str(error.body or error.reason).split())[:300]
        raise UserError(f"Kubeflow refused with status {error.status}: {reason}") from None
    except (HTTPError, TimeoutError):
        raise UserError(
            f"Kubeflow does not answer at {host}. Forward its port, or give --kfp."
        ) from None


def _prepare_run(client: Any, path: Path, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Upload the pipeline if Kubeflow lacks this version, and return the arguments for a run."""
    title, version = f"{PROJECT}-{path.stem}", f"{path.stem}-{digest(path.read_text())[:12]}"
    pipeline = client.get_pipeline_id(title) or client.upload_pipeline(str(path), title).pipeline_id
    versions = client.list_pipeline_versions(
        pipeline, filter=_name_filter(version)
    ).pipeline_versions
    uploaded = (
        versions[0] if versions else client.upload_pipeline_version(str(path), version, pipeline)
    )
    return {
        "experiment_id": client.create_experiment(PROJECT).experiment_id,
        "pipeline_id": pipeline,
        "version_id": uploaded.pipeline_version_id,
        "params": dict(parameters),
        "service_account": _ACCOUNT,
    }


def _name_filter(name: str) -> str:
    return json.dumps(
        {"predicates": [{"operation": "EQUALS", "key": "display_name", "stringValue": name}]}
    )
