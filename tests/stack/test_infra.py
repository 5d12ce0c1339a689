import os
import subprocess

from shore import CHECKOUT


def test_the_opentofu_files_parse_and_are_formatted():
    quiet = os.environ | {"CHECKPOINT_DISABLE": "1"}
    result = subprocess.run(
        ["tofu", "fmt", "-check", CHECKOUT / "infra/aws"], env=quiet, capture_output=True
    )
    assert result.returncode == 0, result.stdout
