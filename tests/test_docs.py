"""The manual's Python examples run, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+\.\w+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.heavy
def test_the_replications_tables_are_those_of_its_stored_results():
    build = runpy.run_path(str(ROOT / "replication" / "build.py"))
    text = build["PAGE"].read_text(encoding="utf-8")
    emptied = build["TABLE"].sub(r"\1\4", text)
    assert emptied != text
    assert build["with_tables"](emptied) == text
