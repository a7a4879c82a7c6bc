"""Follows the tutorial from its own text, and compares what both languages show with the output.

Commands run in bash, with the lines that the sandbox prints. The sandbox runs in this process, so
that its sample data can be kept from changing. The `sh` blocks only prepare a terminal.
"""

import math
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import requests

from syncline.base.clock import Clock
from syncline_tools.sandbox import opened, session
from tests.support.manual import blocks
from tests.support.world import CHECKOUT

PAGES = {"en": "docs/tutorial.md", "zh": "docs/zh-CN/tutorial.md"}
VARYING = {
    r"(\d{4}-)?\d\d-\d\d \d\d:\d\d(:\d\d)?|\d\d:\d\d:\d\d|\b\d{13}\b": "TIME",
    r"(?<=done|iled) +\d+\.\d+|\b\d+[sm]\b": " SECONDS",
    r"\b\d{19}\b|(?<=in shop as )\d+|(?<=^Job )SO-\d+": "ID",
    r"(?<=127\.0\.0\.1:)\d+": "PORT",
    r"(?<=The sandbox runs ).*(?=/shop)": "FOLDER",
    r"^\w+: (working|\d+( of \d+)?)\n": "",  # progress, on a slow machine
    r"─+": "─",
    r" +": " ",
}


def comparable(text):
    for pattern, replacement in VARYING.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text.strip()


class Reader(ExitStack):
    """Does what a block of the page says."""

    def __init__(self, folder, capsys):
        super().__init__()
        self._folder, self._capsys, self._pasted = folder, capsys, ""

    def type(self, command):
        if command.startswith("cd "):
            self._folder /= command.removeprefix("cd ")
            return ""
        if command == "syncline sandbox":
            return self._start_sandbox()
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            ["bash", "-c", f"{self._pasted}\n{command}"],
            cwd=self._folder,
            env=os.environ | {"PATH": path, "COLUMNS": "80"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ).stdout

    def save(self, kind, block):
        """Write the file that the block's first line names. Returns what the sandbox says."""
        name, *lines = block.splitlines()
        file = self._folder / name.removeprefix("# ")
        if kind == "diff":
            old, new = (line[1:] for line in lines)
            block = file.read_text("utf-8").replace(old, new)
        file.write_text(block, "utf-8")
        self._session.step()
        return self._capsys.readouterr().out

    def browse(self, language):
        """The text of the console's overview and problems."""
        with requests.Session() as browser:
            browser.headers["Accept-Language"] = language
            overview = browser.get(self._link)
            return overview.text + browser.get(f"{overview.url}problems").text

    def _start_sandbox(self):
        self._session = self.enter_context(opened(self._folder, None, Clock()))
        self._session.run_enabled()
        told = self._capsys.readouterr().out
        self._pasted = re.search(r"(?ms)^unset .*^syncline\(\) [^\n]*", told)[0]
        self._link = re.search(r"The web console: (\S+)", told)[1]
        return told


def assert_shown(shown, output, *, is_excerpt):
    """In an excerpt, … stands for any text."""
    shown, output = comparable(shown), comparable(output)
    if is_excerpt:
        assert re.search(".*".join(map(re.escape, shown.split("…"))), output, re.DOTALL), output
    else:
        assert output == shown


def test_the_tutorial_shows_what_happens(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(session, "_CHANGE_SECONDS", math.inf)
    pages = [(CHECKOUT / page).read_text("utf-8").split("\n## ") for page in PAGES.values()]
    with Reader(tmp_path, capsys) as reader:
        for steps in zip(*pages, strict=True):
            for versions in zip(*map(blocks, steps), strict=True):
                kind, block = versions[0]
                if kind == "console":
                    commands = re.findall(r"(?m)^\$ (.*)", block)
                    output = "".join(f"$ {one}\n{reader.type(one)}" for one in commands)
                elif kind in ("yaml", "diff"):
                    output = reader.save(kind, block)
                for _, shown in versions if kind in ("console", "text") else ():
                    is_excerpt = kind == "text" or "$ syncline sandbox" in shown
                    assert_shown(shown, output, is_excerpt=is_excerpt)
            if "web console" in steps[0].partition("\n")[0]:
                for language, step in zip(PAGES, steps, strict=True):
                    seen = reader.browse(language)
                    labels = re.findall(r"\*\*(.+?)\*\*", step)
                    assert labels
                    assert [label for label in labels if label not in seen] == []
        assert "Nothing needs attention" in reader.browse("en")
