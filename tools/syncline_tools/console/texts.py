"""Looks up what the pages say, in the language of the request. The words are in texts.toml."""

import re
import tomllib
from importlib.resources import files

from flask import g

from syncline.alerts.wording import WORDINGS
from syncline.commands.rows import ConcernRow

LANGUAGES = ("en", "zh")
TEXTS: dict[str, dict[str, list[str]]] = tomllib.loads(
    (files(__package__) / "texts.toml").read_text("utf-8")
)


def text(key: str, **values: object) -> str:
    section, name = key.split(".", 1)
    english, chinese, *singular = TEXTS[section][name]
    if singular and values["count"] == 1:
        english = singular[0]
    return (chinese if g.language == "zh" else english).format(**values)


def label(section: str, name: str) -> str:
    """The word for a name that a command gave. A name that has no word is shown as it is."""
    return text(f"{section}.{name}") if name in TEXTS[section] else name.replace("_", " ")


def translate(message: str) -> str:
    """Translate syncline's own sentences. What another system said stays as it is."""
    if g.language == "zh":
        for pattern, chinese in TEXTS["sentences"].values():
            message = re.sub(pattern, chinese, message)
    return WORDINGS[g.language].translate(message)


def concern_words(concern: ConcernRow) -> tuple[str, str]:
    """What is wrong and the next step, in the words that the chat alerts use."""
    kind, verb, known = (
        concern["kind"],
        concern["command"].split()[1],
        WORDINGS[g.language].problems,
    )
    phrases = known["robot"] if verb == "alerts" else known.get(f"{kind} {verb}") or known[kind]
    what = phrases.what[0].upper() + phrases.what[1:]
    return what, phrases.step.format(command=f"`{concern['command']}`")
