"""The README and the manual, run as a reader would: each page from top to bottom, in a folder of its own.

    ```sh, ```console   Each command must succeed, or end in `# exits 3` or the like.
    ```python           The blocks of a page share their variables.
    any other block     Becomes a file if its first line is a comment that names one: `# recipe.toml`, `// in.mlir`.

A Python block that names a file so is saved and not run. `<!-- not run -->` above a block is for commands that need
what a test cannot supply; the flags of `tflc` are checked even there. Files that a page takes for granted are in
`doc_files.py`.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click
import doc_files
import pytest
from command import ROOT, run
from tflc import cli
from tflc.passes.plugins import forgetting_files
from workers import shared_workers  # noqa: F401

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These set up, test or measure a checkout. Other tests cover them, or they take minutes.
FOR_DEVELOPERS = re.compile(r"(\S*/)?(pip|pytest|git|make (example|test|lint|benchmark)|python -m [\w.]+)(\s|$)")
BLOCK = re.compile(r"^(<!-- not run.*-->\n+)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


class Block(NamedTuple):
    is_run: bool
    language: str
    text: str

    @property
    def file(self):
        named = re.match(r"(?:#|//) ([\w./-]+\.\w+|Makefile)\n", self.text)
        return named and self.language not in ("sh", "console") and Path(named[1])

    @property
    def commands(self):
        text = self.text.replace("\\\n", " ")
        if self.language == "console":
            return re.findall(r"^\$ (.*)", text, re.MULTILINE)
        lines = re.findall(r"^.*<<'?EOF'?.*\n(?s:.*?)^EOF$|^[^#\n].*", text, re.MULTILINE)
        return lines if self.language == "sh" else []


def blocks_of(page):
    return [Block(not marker, language, text) for marker, language, text in BLOCK.findall(page.read_text())]


def is_plain_tflc(command):
    return command.startswith("tflc ") and not re.search(r"[|<>$*;&`]", re.sub(r"'[^']*'|\s#.*", "", command))


def run_command(command):
    """What it printed, and its exit code. A plain `tflc` runs in this process, which has imported everything."""
    if is_plain_tflc(command):
        result = run(*shlex.split(command, comments=True)[1:])
        return result.output, result.exit_code
    shell = ["bash", "-e", "-o", "pipefail", "-c", command]
    done = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.stdout + done.stderr, done.returncode


def check_flags(command):
    if is_plain_tflc(command):
        _, name, *arguments = shlex.split(command, comments=True)
        cli.main.get_command(click.Context(cli.main), name).make_context(name, arguments)


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("build"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    with forgetting_files():
        yield


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_a_page_shows_works(page, readers_folder):
    variables = {"__name__": "__main__"}
    for block in blocks_of(page):
        if block.file:
            block.file.write_text(block.text)
        elif block.language == "python":
            code = compile(block.text, page.name, "exec")
            if block.is_run:
                doc_files.supply(re.findall(r'"([^"]*)"', block.text))
                exec(code, variables)
        for command in block.commands:
            if block.is_run and not FOR_DEVELOPERS.match(command):
                doc_files.supply(re.split(r"""[\s='"]+""", command))
                expected = re.search(r"# exits (\d+)", command)
                shown, exit_code = run_command(command)
                assert exit_code == (int(expected[1]) if expected else 0), f"$ {command}\n{shown}"
            else:
                check_flags(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!\w+:)(\S+?)\)", prose(page))):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(file), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def prose(page):
    return BLOCK.sub("", page.read_text())
