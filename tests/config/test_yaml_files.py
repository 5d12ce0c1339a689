"""PyYAML, which KFP and Kubernetes's client use, is the independent reader."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hydrofleet.config.yaml_files import dump_yaml, parse_yaml
from hydrofleet.errors import UserError

TYPED = {
    "no": False,
    "off": False,
    "007": 7,
    "12:30": 750,
    "1.0e-4": 0.0001,
    "1e-4": "1e-4",
    "2.5e3": "2.5e3",
    "08": "08",
    "N": "N",
    "-_": "-_",
}


@pytest.mark.parametrize("start", ["", "%YAML 1.2\n---\n"])
@pytest.mark.parametrize(("text", "value"), TYPED.items())
def test_typed_values_are_yaml_1_1_or_stay_text(start, text, value):
    document = f"{start}a: {text}"
    assert parse_yaml(document, "file", items=9) == {"a": value} == yaml.safe_load(document)
    assert parse_yaml(document, "file", items=9, as_text=True) == {"a": text}


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: 1\nA: 2", "line 2 gives A a second time"),
        ("[a]: 1", "line 1 has a list"),
        ("%YAML 1.3\n---\na: 1", "not valid YAML.*version"),
    ],
)
def test_a_mistake_is_named(text, cause, as_text):
    with pytest.raises(UserError, match=cause):
        parse_yaml(text, "file", items=99, as_text=as_text)


@given(st.sampled_from(list(TYPED)) | st.text() | st.floats(allow_nan=False) | st.none())
def test_what_is_written_reads_back(value):
    document = {"z": [value], "a": value}
    assert parse_yaml(dump_yaml(document), "file", items=99) == document
    assert list(yaml.safe_load_all(dump_yaml(document, {}))) == [document, {}]


def test_manifests_have_no_version_line_and_quote_what_kubectl_would_convert():
    written = dump_yaml({"name": "y", "id": "1e3"}, {"name": "no"})
    assert written == "name: 'y'\nid: '1e3'\n---\nname: 'no'\n"
