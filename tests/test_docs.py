"""The examples in the manual run, and its links lead somewhere."""

import contextlib
import re
import shlex
import subprocess

import pytest
from helpers import EXAMPLES, ROOT, cli
from serving import served

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(python|sh|console)\n(.*?)```", page.read_text(), re.S)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    with contextlib.ExitStack() as stack:
        if page.name == "service.md":
            service = stack.enter_context(served(tmp_path / "served.db"))
            for name, value in {"url": service.url, "no_proxy": "*", **service.tokens}.items():
                monkeypatch.setenv(name.upper(), value)
        for language, code in blocks(page):
            run(language, code)


def run(language, code):
    if language == "python":
        exec(code, {})
    elif language == "console":
        for command, shown in re.findall(r"\$ (.*)\n((?:[^$].*\n)*)", code):
            printed = subprocess.check_output(f"{command} --fail", shell=True, text=True)
            assert not shown or printed == shown.strip()
    else:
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
