"""Reads the examples in the manual, so that tests can run them."""

import re

from tests.support.world import CHECKOUT


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.S)
