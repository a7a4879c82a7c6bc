"""Divides the lines of one record into parts, as `target.split` says."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import reduce
from operator import xor

from syncline.base import limits
from syncline.base.errors import LimitExceededError, TemplateError
from syncline.base.exactjson import Json, digest, get_path, has_path
from syncline.base.keys import match_key
from syncline.config.strategies import SplitSpec
from syncline.jobs.model import Part
from syncline.templating import Renderer
from syncline.templating.values import describe


@dataclass(frozen=True)
class Division:
    """With an `error`, it has the parts of those lines that could be placed."""

    lines: dict[Part, list[Json]]
    all_lines: str = "0"  # the `other_lines` of a part that has vanished
    error: str | None = None


def part_id(part: Part) -> str:
    """The id of a part's job, such as `1001#CK1#2`."""
    key = part.key.replace("%", "%25").replace("#", "%23")
    name = f"{part.of}#{key}"
    return f"{name if len(name.encode()) < limits.ID_BYTES - 9 else digest(name)}#{part.index}"


def divide(spec: SplitSpec, renderer: Renderer, whole_id: str, record: Json) -> Division:
    try:
        lines = _lines(spec, renderer, record)
    except (TemplateError, LimitExceededError) as problem:
        return Division({}, error=f"target.split: {problem}")
    by_key, error = defaultdict(list), None
    for at, line in enumerate(lines, 1):
        key = match_key(get_path(line, spec.by)) if spec.by else ""
        if key or not spec.by:
            by_key[key].append(line)
        elif not error:
            error = (
                f"target.split: line {at} of `{spec.list}` has no `{spec.by}`, so it belongs to no "
                "part, and no part is sent. Fill it in, or correct `split.by`."
            )
    size = spec.max or len(lines)
    parts = {
        Part(whole_id, key, index): some[start : start + size]
        for key, some in by_key.items()
        for index, start in enumerate(range(0, len(some), size), 1)
    }
    if len(parts) > limits.PARTS:
        error = f"It would have {len(parts):,} parts, and the limit is {limits.PARTS:,}."
        return Division({}, error=f"target.split: {error} Raise `max`, or correct `by`.")
    # With XOR, the digest of all other parts takes one step for each part.
    hashes = {part: int(digest([part_id(part), some]), 16) for part, some in parts.items()}
    total = reduce(xor, hashes.values(), 0)
    described = {
        replace(part, count=len(parts), lines=f"{own:x}", other_lines=f"{total ^ own:x}"): parts[
            part
        ]
        for part, own in hashes.items()
    }
    return Division(described, f"{total:x}", error)


def _lines(spec: SplitSpec, renderer: Renderer, record: Json) -> list[Json]:
    if not has_path(record, spec.list):
        raise TemplateError(f"The record has no `{spec.list}`. Correct `split.list`, or the data.")
    lines = renderer.render(spec.rows, record=record) if spec.rows else get_path(record, spec.list)
    if not isinstance(lines, list):
        raise TemplateError(
            f"`{spec.rows or spec.list}` is {describe(lines)}, not a list. Correct the data, or "
            "give `split.rows` a template that makes a list of it."
        )
    return lines
