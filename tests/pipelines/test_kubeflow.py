"""The compiled pipelines, and our requests held against Kubeflow's own API description."""

import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
import yaml
from kfp.components import load_component_from_file

from helpers import hydrofleet, snapshot
from hydrofleet.errors import UserError
from hydrofleet_components.hints import without_hints
from hydrofleet_pipelines.cluster import Cluster
from hydrofleet_pipelines.compiling import DAGS, write_all, write_pipeline
from hydrofleet_pipelines.kubeflow import schedule, submit

COMPILED = Path(__file__).parents[2] / "pipelines/compiled"
PARAMETERS = {"data": "s3://recordings", "usvs": 3, "overrides": ["seed=1"]}


def test_the_committed_yaml_is_current_and_each_file_loads_alone(tmp_path):
    def files(folder):
        return {path.relative_to(folder): content for path, content in snapshot(folder).items()}

    written = write_all(tmp_path, Cluster())
    assert files(tmp_path) == files(COMPILED), "run `make compile`"
    assert len([load_component_from_file(str(path)) for path in written]) > len(DAGS)


@pytest.mark.parametrize("name", DAGS)
def test_every_parameter_has_a_description_and_a_default_and_no_task_is_cached(name):
    text = (COMPILED / f"{name}.yaml").read_text()
    for parameter in next(yaml.safe_load_all(text))["root"]["inputDefinitions"][
        "parameters"
    ].values():
        assert {"description", "defaultValue"} <= parameter.keys()
    assert "enableCache" not in text
    assert "pip install" not in text
    assert " policy:" not in text, "the pinned backend refuses a retry policy"


@pytest.mark.parametrize("name", DAGS)
def test_the_run_form_has_no_empty_field_and_asks_for_no_gpu(name):
    text = (COMPILED / f"{name}.yaml").read_text()
    fields = next(yaml.safe_load_all(text))["root"]["inputDefinitions"]["parameters"]
    defaults = {field: definition["defaultValue"] for field, definition in fields.items()}
    assert not [field for field, value in defaults.items() if value in ("", [])]
    meant = without_hints(defaults)
    assert [meant["fleet"], meant["sonar"], meant["overrides"]] == ["", "", []]
    assert "accelerator" not in text


@pytest.mark.parametrize("gpus", [0, 2])
def test_training_asks_for_gpus_unless_the_cluster_has_none(tmp_path, gpus):
    path = write_pipeline("training", Cluster(gpus=gpus), tmp_path)
    spec, platform = yaml.safe_load_all(path.read_text())
    for name, count in {"train-usv": gpus, "evaluate": min(gpus, 1), "ingest": 0}.items():
        resources = spec["deploymentSpec"]["executors"][f"exec-{name}"]["container"]["resources"]
        pod = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][f"exec-{name}"]
        assert int(resources.get("accelerator", {}).get("resourceCount", 0)) == count
        assert ("nodeSelector" in pod, "tolerations" in pod) == (bool(count), bool(count))
        assert ("/dev/shm" in str(pod["emptyDirMounts"])) == (name != "ingest")
    assert spec["root"]["dag"]["tasks"]["train-shared"]["retryPolicy"]["maxRetryCount"] == 3


class Kubeflow(BaseHTTPRequestHandler):
    """Stores what is created, and refuses any request that the API description does not allow."""

    def respond(self):
        url, server = urlsplit(self.path), self.server
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            check(server.api, self.command.lower(), url.path, query, body)
            status, response = (
                200,
                act(server.resources, self.command, url.path.split("/")[3:], query, body),
            )
        except (AssertionError, jsonschema.ValidationError) as error:
            status, response = 400, {"message": str(error)}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())

    do_GET = do_POST = respond  # noqa: N815

    def log_message(self, *_):
        pass


def check(api, method, path, query, body):
    operations = (
        methods[method]
        for route, methods in sorted(api["paths"].items())
        if re.fullmatch(re.sub(r"\{.+?\}", "[^/]+", route), path) and method in methods
    )
    operation = next(operations, None)
    assert operation, f"no {method} {path}"
    parameters = operation.get("parameters", [])
    assert query.keys() <= {parameter["name"] for parameter in parameters}, query
    for schema in (parameter["schema"] for parameter in parameters if parameter["in"] == "body"):
        jsonschema.validate(
            json.loads(body),
            schema | {"definitions": api["definitions"]},
            jsonschema.Draft4Validator,
        )


def act(resources, method, path, query, body):
    if path == ["healthz"]:
        return {}
    uploads = {
        "upload": "pipelines",
        "upload_version": "pipeline_versions",
        "versions": "pipeline_versions",
    }
    kind = uploads.get(path[-1], path[0].replace("recurringruns", "recurring_runs"))
    if path[-1].endswith(":disable"):
        resources[kind][path[1].removesuffix(":disable")]["status"] = "DISABLED"
        return {}
    if method == "GET" and len(path) == 2:
        return resources[kind][path[1]]
    if method == "GET":
        (wanted,) = json.loads(query["filter"])["predicates"]
        matches = [
            item
            for item in resources[kind].values()
            if item["display_name"] == wanted["stringValue"]
        ]
        return {kind.replace("_runs", "Runs"): matches} if matches else {}
    identity = f"{kind}-{max([int(key.split('-')[1]) for key in resources[kind]], default=0) + 1}"
    fields = {"display_name": query["name"]} if path[-1] in uploads else json.loads(body)
    resources[kind][identity] = fields | {f"{kind[:-1]}_id": identity}
    return resources[kind][identity]


@pytest.fixture
def kubeflow(real_data):
    api = json.loads(
        (real_data.parent / "schemas/kfp-swagger/kfp_api_single_file.swagger.json").read_text()
    )
    for definition in api["definitions"].values():
        definition.setdefault("additionalProperties", "properties" not in definition)
    # These are protobuf values of any kind, which the description calls objects.
    api["definitions"]["v2beta1RuntimeConfig"]["properties"]["parameters"] = {"type": "object"}
    with HTTPServer(("127.0.0.1", 0), Kubeflow) as server:
        server.api, server.resources = api, defaultdict(dict)
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", server.resources, api
        server.shutdown()


def test_the_description_refuses_a_field_that_it_does_not_know(kubeflow):
    with pytest.raises(jsonschema.ValidationError):
        check(kubeflow[2], "post", "/apis/v2beta1/runs", {}, b'{"max_concurency": 1}')


def test_submit_uploads_each_version_once_and_starts_a_run(kubeflow):
    host, resources, _ = kubeflow
    result = hydrofleet(
        "submit", "s3://recordings", "--kfp", host, "--gpus", 0, "--set", "seed=1", "--json"
    )
    run = resources["runs"][json.loads(result.stdout)["run_id"]]
    assert run["runtime_config"]["parameters"]["overrides"] == ["seed=1"]
    assert run["service_account"] == "hydrofleet-pipeline"
    for gpus in 0, 1:
        submit(host, "training", Cluster(gpus=gpus), PARAMETERS)
    versions = [
        started["pipeline_version_reference"]["pipeline_version_id"][-1]
        for started in resources["runs"].values()
    ]
    assert (versions, len(resources["pipelines"])) == (["1", "1", "2"], 1)


@pytest.mark.parametrize(
    ("options", "recipe", "usvs"),
    [
        ("study:fusion --gpus 1", "paper", 3),
        ("study:Labels", "quick", 1),
        ("study:folds", "default", 1),
        ("study:fusion --recipe default --usvs 1", "default", 1),
        ("tuning", "default", 1),
    ],
)
def test_submit_has_the_defaults_of_the_local_command(kubeflow, options, recipe, usvs):
    host, resources, _ = kubeflow
    hydrofleet("submit", "s3://recordings", "--kfp", host, "--pipeline", *options.split())
    (run,) = resources["runs"].values()
    sent = run["runtime_config"]["parameters"]
    assert (sent["recipe"], sent["usvs"]) == (recipe, usvs)


def test_schedule_keeps_one_recurring_run_that_never_overlaps_itself(kubeflow):
    host, resources, _ = kubeflow
    replaced = [
        schedule(host, "weekly", cron, Cluster(), PARAMETERS)["replaced"]
        for cron in ("0 2 * * 0", "30 4 * * 1")
    ]
    (run,) = (run for run in resources["recurring_runs"].values() if "status" not in run)
    assert (replaced, run["trigger"]["cron_schedule"]["cron"]) == ([False, True], "0 30 4 * * 1")
    assert (run["max_concurrency"], run["no_catchup"], run["mode"]) == ("1", True, "ENABLE")
    with pytest.raises(UserError, match="five fields"):
        schedule(host, "weekly", "sundays", Cluster(), PARAMETERS)


def test_a_path_that_the_cluster_cannot_read_is_refused_here():
    assert "Copy it to a bucket" in hydrofleet("submit", "recordings/", status=2).stderr
