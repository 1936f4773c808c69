"""The examples in the manual run, and its links lead somewhere."""

import re
import shlex

import pytest
from helpers import EXAMPLES, ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text(), re.S)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, cli(*arguments).status) == ("timbrel", int("unknown" in line)), line


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert len(links) > 20
    assert [link for page, link in links if not (page.parent / link).exists()] == []
