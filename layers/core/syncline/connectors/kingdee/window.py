"""Widens a window on FModifyDate, so that it also shows operations that leave that date alone."""

import re
from datetime import datetime, tzinfo

from syncline.base.times import read_date
from syncline.connectors.kingdee.form import Form, quoted

_MODIFIED = "fmodifydate"
_TEXT_OR_FIELD = re.compile(r"'(?:[^']|'')*'|[\w.]+")
# For each operation: how the names of the fields that it sets begin, and the names of its date.
_OPERATIONS = {
    ("fdocumentstatus", "fapprove", "faudit"): ("FApproveDate", "FAuditDate"),
    ("fcancel",): ("FCancelDate",),
    ("fforbid",): ("FForbidDate",),
    ("fclose",): ("FCloseDate",),
}
# Submit and UnAudit set no date at all, so documents in these states are read with every window.
_AWAITING_AUDIT = "FDocumentStatus in ('B', 'D')"


class Window:
    """A source's time window. `sample` is its filter at another time, to show constant dates."""

    def __init__(self, form: Form, sample: str, start: datetime, zone: tzinfo) -> None:
        self._form, self._start, self._zone = form, start, zone
        self._constants = set(_TEXT_OR_FIELD.findall(sample))

    def widen(self, condition: str, fields: list[str]) -> tuple[str, list[str]]:
        """Return the wider condition, and the date fields that it assumes the form has.

        An operation is added only if it can change one of `fields`, or what `condition` selects.
        """
        words = {word.lower() for word in _TEXT_OR_FIELD.findall(condition)}
        if _MODIFIED not in words:
            return condition, []
        words |= {field.lower() for field in fields}
        dates = [
            date
            for prefixes, names in _OPERATIONS.items()
            if any(word.startswith(prefixes) for word in words)
            for date in self._date_field(names, words)
        ]
        terms = [_on_date(condition, date) for date in dates]
        if "fdocumentstatus" in words:
            terms.append(f"{_AWAITING_AUDIT} and ({self._from_start(condition)})")
        if not terms:
            return condition, []
        return " or ".join(f"({term})" for term in (condition, *terms)), dates

    def _date_field(self, dates: tuple[str, ...], words: set[str]) -> list[str]:
        """Return the likeliest of these dates that the form may have, if there is one."""
        usual = self._form.audit_date
        ranked = sorted(dates, key=lambda date: (date.lower() not in words, date != usual))
        return self._form.may_have(ranked)[:1]

    def _from_start(self, condition: str) -> str:
        """Return the condition with the window's lower end moved back to the strategy's start."""
        ends = {
            time: word
            for word in _TEXT_OR_FIELD.findall(condition)
            if word[0] == "'" and word not in self._constants
            if (time := read_date(word[1:-1], self._zone))
        }
        if not ends or min(ends) <= self._start:
            return condition
        return condition.replace(ends[min(ends)], quoted(f"{self._start:%Y-%m-%d %H:%M:%S}"), 1)


def _on_date(condition: str, date: str) -> str:
    return _TEXT_OR_FIELD.sub(lambda w: date if w[0].lower() == _MODIFIED else w[0], condition)
