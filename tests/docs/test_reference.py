"""The manual against the code."""

import re
import runpy
from pathlib import Path

import pytest
from typer.main import get_command

from hydrofleet_cli.main import app

CHECKOUT = Path(__file__).parents[2]
PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]
GENERATED = runpy.run_path(CHECKOUT / "docs/generate.py")["PAGES"]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: page.name)
def test_generated_pages_are_current(page):
    assert GENERATED[page](page.read_text()) == page.read_text(), "run `make docs`"


def test_a_setting_without_a_row_is_noticed():
    page = CHECKOUT / "docs/reference/settings.md"
    with pytest.raises(SystemExit, match=r"broad\.ridge"):
        GENERATED[page](page.read_text().replace("| `broad.ridge` |", "| ridge |"))


def test_every_link_leads_to_its_file_heading_or_definition():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\[([^\]]*)\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    ]
    assert len(links) > 100

    def is_broken(page, text, address, anchor):
        target = page.parent / address if address else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            return True
        names = re.fullmatch(r"`([\w.]+)`", text)
        if target.suffix != ".py" or not names or names[1].endswith(".py"):
            return False
        defined = re.findall(r"(?m)(?:def |class |^)(\w+)", target.read_text())
        return not set(names[1].split(".")) <= set(defined)

    assert [link for link in links if is_broken(*link)] == []


def test_every_command_and_option_is_in_the_reference():
    page = (CHECKOUT / "docs/reference/commands.md").read_text()
    commands = get_command(app).commands
    options = {name for command in commands.values() for p in command.params for name in p.opts}
    names = {*commands, *(name for name in options if name.startswith("--"))}
    assert {"run", "--passages"} <= names
    assert [name for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", page)] == []
