"""Every stored file notices damage, and refuses to be read by a hydrofleet that is too old."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from helpers import BROAD, run_steps, tone_folders
from hydrofleet.errors import Damaged, UserError
from hydrofleet.storage import arrays as array_files
from hydrofleet.storage import formats
from hydrofleet.storage.arrays import read_arrays, read_row, write_arrays
from hydrofleet.storage.formats import read_json, write_json

pytestmark = pytest.mark.xdist_group("formats")
SETTINGS = *BROAD, "front_end.kind=log-mel"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("formats")
    data = tone_folders(root / "data", Tug=4, Cargo=4)
    return data, *run_steps(data, root / "home", *SETTINGS, usvs=2)


def flip(path, position):
    content = bytearray(path.read_bytes())
    content[position % len(content)] ^= 1
    path.write_bytes(content)


@given(arrays(np.int16, array_shapes(min_dims=2)), st.booleans(), st.integers(0, 10_000))
def test_a_flipped_bit_never_changes_an_array_unnoticed(tmp_path_factory, array, by_row, position):
    path = tmp_path_factory.getbasetemp() / "a.safetensors"
    write_arrays(path, {"a": array}, by_row=by_row)
    np.testing.assert_array_equal(read_arrays(path)["a"], array)
    flip(path, position)
    try:
        rows = (
            [read_row(path, ["a"], n)["a"] for n in range(len(array))]
            if by_row
            else read_arrays(path)["a"]
        )
    except UserError:
        return
    np.testing.assert_array_equal(rows, array)


@given(st.dictionaries(st.text("ab0"), st.integers() | st.text()), st.integers(0, 10_000))
def test_a_flipped_bit_in_a_document_is_noticed(tmp_path_factory, document, position):
    write_json(path := tmp_path_factory.getbasetemp() / "a.json", document)
    assert read_json(path) == document
    flip(path, position)
    with pytest.raises(UserError):
        read_json(path)


def test_every_file_of_a_store_has_a_format_and_a_newer_one_is_refused(first_run, monkeypatch):
    root = first_run[1].store.root
    files = [path for path in root.rglob("*.*") if path.is_file() and "artifacts" not in path.parts]
    readers = {".json": read_json, ".safetensors": read_arrays}
    # These files are MLflow's, are for people, or lie in a folder whose JSON file has the format.
    unversioned = {".db", ".html", ".parquet", ".onnx", ".clip"}
    assert {path.suffix for path in files} - readers.keys() == unversioned
    monkeypatch.setattr(formats, "FORMAT", array_files.FORMAT - 1)
    for path in (file for file in files if file.suffix in readers):
        with pytest.raises(UserError, match="Upgrade hydrofleet"):
            readers[path.suffix](path)


@pytest.mark.parametrize(
    ("pattern", "emptied"),
    [
        ("clips/*", ["features"]),
        ("features/*/*", ["described", "networks"]),
        ("receipts/*", []),
        ("bundles/*/network-0.safetensors", ["evaluations"]),
    ],
)
def test_damage_is_named_and_the_remedy_gives_the_same_model(first_run, home, pattern, emptied):
    data, job, outcome = first_run
    shutil.copytree(job.store.root, home)
    for folder in emptied:  # or nothing would read the file
        shutil.rmtree(home / folder)
    for path in (damaged := list(home.glob(pattern))):
        flip(path, path.stat().st_size // 2)
    with pytest.raises(Damaged, match=r"is damaged or missing\. Restore it, or ") as raised:
        run_steps(data, home, *SETTINGS, usvs=2)
    for path in damaged:
        if f"move {path.parent} away" in str(raised.value):
            shutil.rmtree(path.parent)
        else:
            path.unlink()
    assert run_steps(data, home, *SETTINGS, usvs=2)[1]["metrics"] == outcome["metrics"]
