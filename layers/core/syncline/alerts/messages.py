"""Writes the text of a message: as many problems as fit, with text from records made harmless."""

import re
import unicodedata
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from syncline.alerts.robots import VENDORS
from syncline.alerts.wording import WORDINGS, Wording
from syncline.base.redaction import redact
from syncline.base.times import format_time
from syncline.config.alerts import RobotSpec
from syncline.config.timing import DEFAULT_ZONE
from syncline.domain.alerts import Incident, Message, Notice, Problem

_LISTED = 5
# In bytes. With these, any one problem fits the smallest message.
_LONGEST_TEXT = 480
_LONGEST_ITEM = 48
_LONGEST_NAME = 120
_FOOTER = 100
_INVISIBLE = ("Cc", "Cf", "Cs")  # controls, format characters and lone surrogates
# Even a text message reads <at …>, <@id>, <a href>, @all and [text](link).
_FULL_WIDTH = str.maketrans("<>@", "＜＞＠")


def plain(text: str, most_bytes: int) -> str:
    """One line that no robot reads as markup or as a mention. A cut ends with `…`."""
    spaced = " ".join(redact(text).split())
    visible = "".join(char for char in spaced if unicodedata.category(char) not in _INVISIBLE)
    data = re.sub(r"\]\s*\(", "]（", visible.translate(_FULL_WIDTH)).encode()
    if len(data) <= most_bytes:
        return data.decode()
    return data[: most_bytes - 3].decode(errors="ignore") + "…"


class Writer:
    """Writes one robot's messages. Each has `syncline`, for a robot that asks for a keyword."""

    def __init__(self, robot: RobotSpec, environment: str | None) -> None:
        self._words: Wording = WORDINGS[robot.language]
        self._most_bytes = VENDORS[robot.type].text_bytes
        self._title = plain(f"[syncline] {environment or ''}", _LONGEST_NAME)

    def test(self) -> Message:
        return Message(uuid.uuid4().hex, f"{self._title}\n\n{self._words.labels['test']}")

    def next(self, due: Sequence[tuple[Notice, Incident]], *, without_records: bool) -> Message:
        """A message with the first of the due problems. `without_records` quotes nothing."""
        text = self._title
        notices: dict[str, str] = {}
        for notice, incident in due:
            problem = incident.problem
            if without_records:
                withheld = self._words.labels["withheld"]
                problem = replace(problem, text="", error=withheld, numbers=[], values=[])
            longer = "\n".join([text, "", *self._lines(notice, incident, problem)])
            if notices and len(longer.encode()) > self._most_bytes - _FOOTER:
                break
            text, notices[problem.key] = longer, notice.value
        text = text.encode()[: self._most_bytes - _FOOTER].decode(errors="ignore")
        if left := len(due) - len(notices):
            text += "\n\n" + self._words.labels["more"].format(count=left)
        return Message(uuid.uuid4().hex, text, notices)

    def _lines(self, notice: Notice, incident: Incident, problem: Problem) -> Iterator[str]:
        words, labels = self._words, self._words.labels
        what, step = words.about(problem)
        is_over = notice in (Notice.MISSED, Notice.RECOVERED)
        subject = plain(problem.subject, _LONGEST_NAME)
        yield labels[notice].format(subject=subject, what=what.format(count=problem.count))
        if cause := words.cause(problem):
            yield labels["cause"] + plain(cause, _LONGEST_TEXT)
        if problem.error and problem.error not in cause and notice is not Notice.RECOVERED:
            yield labels["error"] + plain(problem.error, _LONGEST_TEXT)
        if notice is not Notice.RECOVERED:
            if problem.values:
                yield labels["values"] + self._list(problem.values, len(problem.values))
            if problem.numbers:
                yield labels["numbers"] + self._list(problem.numbers, problem.count)
        if notice is not Notice.NEW:
            times = (incident.began_at, incident.ended_at)
            began, ended = (format_time(at or 0, ZoneInfo(DEFAULT_ZONE))[5:16] for at in times)
            yield labels["period" if is_over else "since"].format(began=began, ended=ended)
        if not is_over:
            yield labels["next"] + step.format(command=plain(problem.command, _LONGEST_TEXT))

    def _list(self, items: Sequence[str], total: int) -> str:
        shown = [plain(item, _LONGEST_ITEM) for item in items[:_LISTED]]
        return self._words.labels["comma"].join(shown + ["…"] * (total > len(shown)))
