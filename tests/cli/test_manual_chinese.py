"""The Chinese pages stay in step with the English ones, and the glossary with the console."""

import re
import tomllib

import pytest

from syncline.jobs.model import State
from tests.support.manual import blocks
from tests.support.world import CHECKOUT

TRANSLATED = sorted(page.name for page in CHECKOUT.glob("docs/zh-CN/*.md"))


def outline(page):
    """For each section: its level, code, inline code, and number of table rows and list items."""
    text = (CHECKOUT / page).read_text("utf-8")
    sections = []
    for section in re.findall(r"(?ms)^#+ (?:```.*?```|(?!^#).)*", text):
        prose = re.sub(r"(?s)```.*?```", "", section)
        sections.append(
            {
                "level": section.split()[0],
                "code": [(kind, without_comments(kind, code)) for kind, code in blocks(section)],
                "inline code": set(re.findall(r"`([^`\n]+)`", prose)),
                "rows and items": len(re.findall(r"(?m)^(\||- |\d+\. )", prose)),
            }
        )
    return sections


def without_comments(kind, code):
    return code if kind == "console" else re.sub(r"(?m)(^| +)# .*", "", code)


@pytest.mark.parametrize("name", TRANSLATED)
def test_a_translation_has_the_same_sections_and_code(name):
    assert outline(f"docs/zh-CN/{name}") == outline(f"docs/{name}")


@pytest.mark.parametrize("name", TRANSLATED)
def test_a_translation_is_linked_both_ways_and_listed(name):
    links = {
        f"docs/{name}": f"[中文](zh-CN/{name})",
        f"docs/zh-CN/{name}": f"[English](../{name})",
        "docs/README.md": f"(zh-CN/{name})",
        "README.zh-CN.md": f"(docs/zh-CN/{name})",
    }
    for page, link in links.items():
        assert link in (CHECKOUT / page).read_text("utf-8"), page


def test_the_glossary_has_the_consoles_words():
    texts = tomllib.loads((CHECKOUT / "tools/syncline_tools/console/texts.toml").read_text("utf-8"))
    glossary = (CHECKOUT / "docs/glossary.md").read_text("utf-8")
    rows = set(re.findall(r"(?m)^\| \[?`?([\w -]+?)`?(?:\]\S+)? \| (\S+) \|", glossary))
    words = {
        "state": [*State],
        "stage": texts["stage"],
        "action": ["retry", "resend", "resolve", "skip"],
        "column": ["strategy", "connection", "number", "receipt", "stage", "window"],
        "health": ["held"],
    }
    shown = {(key, texts[group][key][1]) for group, keys in words.items() for key in keys}
    assert shown - rows == set()
