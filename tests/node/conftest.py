import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from stand_ins import kserve_controller

from clusters import LINKS, operators_variables, use
from fleets import wait_until, write_fleet
from helpers import CHECKOUT, hydrofleet
from kubectl import kubectl, try_kubectl


@pytest.fixture(scope="session")
def shore(tmp_path_factory, real_data):
    """The `dev` overlay, installed and set up as the guide says."""
    root = tmp_path_factory.mktemp("shore")
    for name in "inferenceservices", "servingruntimes":
        crd = real_data.parent / f"schemas/kserve/serving.kserve.io_{name}.yaml"
        kubectl("apply --server-side -f", crd)
    wait_until(lambda: not try_kubectl("get servingruntimes,inferenceservices").returncode)
    kubectl("create namespace kubeflow")
    kubectl("label namespace kubeflow pod-security.kubernetes.io/enforce=baseline")
    kubectl("label node node hydrofleet.io/usv=usv-1")
    subprocess.run([CHECKOUT / "infra/install-overlay.sh", "dev"], check=True, timeout=300)
    fleet = write_fleet(
        root / "fleet.yaml", LINKS, extras={2: {"node": "node"}, 3: {"node": "node"}}
    )
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        variables = operators_variables(stack, root)
        use(variables, patch)
        hydrofleet("setup", fleet)
        kubectl("apply --server-side -f", root / "keys/secrets")
        updates = stack.enter_context(kserve_controller())
        yield SimpleNamespace(root=root, fleet=fleet, variables=variables, updates=updates)


@pytest.fixture(autouse=True)
def as_the_operator(shore, home, monkeypatch):
    use(shore.variables, monkeypatch)
    yield
    print(kubectl("get pods --all-namespaces"))  # pytest shows this only after a failure
