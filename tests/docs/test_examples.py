"""Runs the Python blocks and the `bicplan` commands of every page, in the order they stand."""

import os
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from app.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^ *(?:\$ )?(?:\.venv/bin/)?bicplan (?!serve|worker)(.*)", re.MULTILINE)


def examples(page):
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield "python", code
        elif language in ("sh", "bash", "shell", "console"):
            yield from (("sh", line) for line in COMMAND.findall(code.replace("\\\n", " ")))


def run_command(line):
    words = shlex.split(line, comments=True)
    end = min((words.index(mark) for mark in (">", "|") if mark in words), default=len(words))
    result = CliRunner().invoke(main, words[:end], catch_exceptions=False)
    assert result.exit_code in (0, 1), f"bicplan {line}\n{result.output}"  # 1 is a verdict
    assert result.stdout
    if words[end : end + 1] == [">"]:
        Path(words[end + 1]).write_text(result.stdout, encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch, request):
    if "BICPLAN_URL" in page.read_text(encoding="utf-8"):
        monkeypatch.setenv("BICPLAN_URL", request.getfixturevalue("server").url)
    os.symlink(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            run_command(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:|#)([\w./-]+\.\w+)[#)]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
