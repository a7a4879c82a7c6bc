"""Reads the examples in the manual, so that tests can run them."""

import re

from tests.support.world import CHECKOUT


def blocks(text):
    """Each code block, as its language and its text."""
    return re.findall(r"```(\w*)\n(.*?)```", text, re.S)


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.S)
