"""Which cached results an edit to the library invalidates."""

import ast
import shutil

import pytest

from helpers import BROAD, request_for, tone_folders
from hydrofleet.runs.features import features_of
from hydrofleet.steps.ingest import ingest
from hydrofleet.storage import code_hash


def clear_caches():
    code_hash.code_hash.cache_clear()
    code_hash._scan.cache_clear()


@pytest.fixture
def library(tmp_path, monkeypatch):
    copy = shutil.copytree(code_hash.LIBRARY, tmp_path / "library")
    monkeypatch.setattr(code_hash, "LIBRARY", copy)
    yield copy
    clear_caches()


def test_an_edit_renames_only_the_results_that_it_could_change(library, tmp_path, home):
    request = request_for(tone_folders(tmp_path / "data", Cargo=3, Tug=3), home, *BROAD)

    def names():
        clear_caches()
        job = ingest(request)
        entries = {kind: job.entry(kind) for kind in ("networks", "bundles")}
        return entries | {"clips": job.store.names("receipts"), "features": features_of(job).name}

    def renamed_by(file, old, new):
        before, text = names(), (library / file).read_text()
        assert old in text
        (library / file).write_text(text.replace(old, new, 1))
        return {kind for kind, name in names().items() if name != before[kind]}

    commented = 'import torch  # it\'s "the" library\n\n# and a whole line\n'
    assert renamed_by("training/broad.py", "import torch\n", commented) == set()
    assert renamed_by("media/windowing.py", '"""Consecutive', '"""Some\n    consecutive') == set()
    assert renamed_by("ais/traffic.py", "import", "import  ") == set()
    assert renamed_by("training/broad.py", "= 0.3", "= 0.4") == {"networks", "bundles"}
    assert renamed_by("training/losses/focal.py", "square", "abs") == {"networks", "bundles"}
    assert "clips" in renamed_by("media/windowing.py", "32_767", "127")
    assert renamed_by("features/profile.py", "1e-6", "1e-5") == {"features", "networks", "bundles"}


def test_only_prose_is_left_out_of_the_librarys_files():
    def code(source):
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body = node.body[bool(ast.get_docstring(node)) :]
        return ast.dump(tree)

    def blanked(match):
        indent, quotes, _ = match[0].partition('"""')
        return match["string"] or (f'{indent}"prose"' if quotes and "#" not in indent else "")

    for path in code_hash.LIBRARY.rglob("*.py"):
        source = path.read_text()
        assert code(code_hash._PROSE_OR_STRING.sub(blanked, source)) == code(source), path
