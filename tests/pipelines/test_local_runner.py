"""Tasks under kfp.local: what reaches them, what comes back, and what is left afterwards."""

import builtins
import logging
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil
import pytest
from kfp import dsl

from fleets import wait_until
from helpers import TINY_OPTIONS, command, tone_folders
from hydrofleet.storage.store import open_store
from hydrofleet_components.definition import component
from hydrofleet_pipelines.local import local_runner


@component
def echo(text: str) -> str:
    import os
    import signal

    os.write(1, b"\xff is not UTF-8\n")
    if text == "raise":
        raise ValueError("as asked")
    if text == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    return text


def echoes(texts: list[str]) -> list[str]:
    with dsl.ParallelFor(texts) as text:
        echoed = echo(text=text)
    return dsl.Collected(echoed.output)


def test_arguments_arrive_unchanged_from_any_folder(tmp_path, monkeypatch):
    folder = tmp_path / f"python3 {'long' * 30}"
    folder.mkdir()
    for name in "socket", "json", "kfp":
        (folder / f"{name}.py").write_text("raise SystemExit('a stray module')")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    texts = ["/data/python3 survey", 'Ålesund\'s "$HOME"', f"{sys.prefix}/lib/python3"]
    before = builtins.print, logging.getLogger().handlers[:], logging.getLogger().level
    with local_runner(open_store()) as run:
        assert sorted(run(dsl.pipeline(echoes), texts=texts).output) == sorted(texts)
    assert (builtins.print, logging.getLogger().handlers, logging.getLogger().level) == before
    assert {path.suffix for path in folder.iterdir()} == {".py"}


def test_a_task_that_raises_or_is_killed_fails_its_pipeline(capsys):
    with local_runner(open_store()) as run:
        for text in "kill", "raise":
            with pytest.raises(RuntimeError, match="FAILURE"):
                run(dsl.pipeline(echoes), texts=[text])
    assert "ValueError: as asked" in capsys.readouterr().out


def test_a_killed_run_leaves_no_process(tmp_path):
    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    data = tone_folders(tmp_path / "data", Tug=3, Cargo=3)
    with subprocess.Popen(command("run", data, *TINY_OPTIONS), stderr=subprocess.PIPE) as run:
        next(line for line in run.stderr if b"ingest" in line)
        children = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert children
    wait_until(lambda: not any(map(is_running, children)))
