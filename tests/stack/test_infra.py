import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from helpers import CHECKOUT


@pytest.fixture
def tofu(tmp_path):
    """OpenTofu in a copy of infra/aws, with the provider that `make servers` installed."""
    (provider,) = (
        Path(shutil.which("tofu")).parents[1].glob("**/linux_amd64/terraform-provider-aws*")
    )
    mirror = tmp_path / "mirror/registry.opentofu.org/hashicorp/aws"
    (mirror / provider.parts[-3]).mkdir(parents=True)
    (mirror / provider.parts[-3] / "linux_amd64").symlink_to(provider.parent)
    folder = shutil.copytree(CHECKOUT / "infra/aws", tmp_path / "aws")

    def tofu(*arguments):
        quiet = os.environ | {"CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": os.devnull}
        command = ["tofu", *arguments, "-no-color"]
        return subprocess.run(command, cwd=folder, env=quiet, capture_output=True, text=True)

    assert not tofu("init", f"-plugin-dir={tmp_path / 'mirror'}").stderr
    return tofu


def test_the_opentofu_files_are_formatted_and_valid_for_the_aws_provider(tofu, tmp_path):
    for result in tofu("fmt", "-check"), tofu("validate"):
        assert result.returncode == 0, result.stdout + result.stderr
    (tmp_path / "aws/wrong.tf").write_text('resource "aws_s3_bucket" "a" { no_such_field = 1 }')
    assert "no_such_field" in tofu("validate").stderr


def objects_of(overlay):
    text = subprocess.check_output(["kubectl", "kustomize", CHECKOUT / "k8s/overlays" / overlay])
    return list(yaml.safe_load_all(text))


def test_pod_identity_names_accounts_that_the_aws_overlay_has():
    identities = " ".join((CHECKOUT / "infra/aws/identity.tf").read_text().split())
    accounts = [item["metadata"] for item in objects_of("aws") if item["kind"] == "ServiceAccount"]
    named = [f'namespace = "{item["namespace"]}" account = "{item["name"]}"' for item in accounts]
    assert sum(account in identities for account in named) == identities.count('account = "') == 2
    assert "AWS_ENDPOINT_URL" not in str(objects_of("aws"))


@pytest.mark.parametrize("overlay", ["prod", "aws", "boat"])
def test_only_the_dev_overlay_sends_anything_out_without_tls(overlay):
    for item in objects_of(overlay):
        assert item.get("data", {}).get("AWS_ENDPOINT_URL", "https:").startswith("https:")
        if item["kind"] == "ServingRuntime":
            assert "--tls=/etc/hydrofleet/key" in item["spec"]["containers"][0]["args"]


def test_kubeflows_default_account_is_the_one_that_has_the_pipelines_rights():
    platform = (CHECKOUT / "k8s/platform/kubeflow/kustomization.yaml").read_text()
    (default,) = re.findall(r"DEFAULTPIPELINERUNNERSERVICEACCOUNT, value: ([\w-]+)", platform)
    bindings = (item for item in objects_of("dev") if item["kind"].endswith("RoleBinding"))
    assert {subject["name"] for item in bindings for subject in item["subjects"]} == {default}
