"""The manual's Python examples run, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from nonlin.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    text = page.read_text(encoding="utf-8")
    return re.findall(
        r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE
    )


@pytest.mark.heavy
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(examples(page)), encoding="utf-8")
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_commands_shown_have_their_options():
    commands = typer.main.get_command(app).commands
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    shown = re.findall(r"(?:^|`)nonlin ([a-z]+)(?= |`)([^`#\n]*)", text, re.MULTILINE)
    shown = [(name, rest) for name, rest in shown if name in commands]
    assert {name for name, _ in shown} == set(commands)
    for name, rest in shown:
        options = {word for one in commands[name].params for word in one.opts + one.secondary_opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= options | {"--help"}, (name, rest)


@pytest.mark.heavy
def test_the_replications_tables_are_those_of_its_stored_results():
    build = runpy.run_path(str(ROOT / "replication" / "build.py"))
    text = build["PAGE"].read_text(encoding="utf-8")
    emptied = build["TABLE"].sub(r"\1\4", text)
    assert emptied != text
    assert build["with_tables"](emptied) == text
