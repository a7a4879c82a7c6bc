"""The numbers by which people know a job's document."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from syncline.base.exactjson import Json, as_key
from syncline.base.keys import match_key
from syncline.jobs.model import Job

_LONGEST_NUMBER = 200


class NumberKind(StrEnum):
    """When a command looks for a job, an earlier kind here goes before a later one."""

    ID = "id"
    NUMBER = "number"
    TARGET_NUMBER = "target number"
    RECEIPT = "receipt"
    FORMER = "former number"


class JobNumber(NamedTuple):
    text: str
    job_id: str
    kind: NumberKind


def search_key(number: str) -> str:
    return match_key(number).casefold()


def numbers_in_target(job: Job, request: Json = None, key: Json = None) -> list[JobNumber]:
    """The job's number in the target and its receipts, where they are not the source's own.

    `key` is what `find` asks for about this `request`.
    """
    receipts = (job.receipt, job.former_receipt, job.released_receipt)
    found = dict.fromkeys(receipts, NumberKind.RECEIPT)
    found[_target_number(job, request, key)] = NumberKind.TARGET_NUMBER
    return [
        JobNumber(text, job.id, kind)
        for text, kind in found.items()
        if text and text not in (job.id, job.number)
    ]


def is_current(job: Job, number: str, kind: NumberKind) -> bool:
    """Whether the job still has a number that it was once listed under."""
    if kind is NumberKind.RECEIPT:
        return search_key(job.receipt or "") == search_key(number)
    requests = (job.plan.request, job.sent.request if job.sent else None)
    return search_key(number) in {search_key(text) for one in requests for text in _values(one)}


def _target_number(job: Job, request: Json, key: Json) -> str | None:
    """The value of the request that names the document.

    A key may also hold values that all documents share, such as an organisation. So one that is
    made from the source's number goes first, and then the longest.
    """
    asked, values = list(_values(key)), list(_values(request))
    in_key = [value for value in values if any(value in text for text in asked)]
    if own := [v for v in (in_key if asked else values) if job.number and job.number in v]:
        return (max if asked else min)(own, key=len)
    return key if isinstance(key, str) else max(in_key, key=len, default=None)


def _values(tree: Json) -> Iterator[str]:
    """The short texts and numbers in a tree. Lists hold a document's lines, and are left out."""
    if isinstance(tree, dict):
        for value in tree.values():
            yield from _values(value)
    elif (text := as_key(tree)) and len(text) <= _LONGEST_NUMBER:
        yield text
