import json
import subprocess

from helpers import BROAD, command, run_steps, snapshot, tone_folders
from hydrofleet.registry.lookup import find_bundle
from permissions import UNPRIVILEGED


def test_a_model_in_a_bucket_needs_no_writable_home(prefix, home, tmp_path, monkeypatch):
    def label():
        predict = command("predict", data / "Tug/0.wav", "--model", prefix, "--json")
        return json.loads(subprocess.check_output([*UNPRIVILEGED, *predict]))["label"]

    data = tone_folders(tmp_path / "data", Cargo=4, Tug=4)
    job, _ = run_steps(data, tmp_path / "shore", *BROAD, "front_end.kind=log-mel")
    for file in find_bundle(job.store, "latest").iterdir():
        (prefix / file.name).upload(file)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    home.mkdir(0o555)
    assert (label(), snapshot(home), list(scratch.glob("hydrofleet-*"))) == ("Tug", {}, [])
    home.chmod(0o755)
    label()
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    (prefix / "bundle.json").unlink()
    assert label() == "Tug"
