"""Separates the fixed part of a FilterString from the part that moves with the time window."""

import re

_TOKEN = re.compile(r"'(?:[^']|'')*'|[()]|\w+")


def fixed_part(condition: str, at_another_time: str) -> str:
    """Return `condition` with each test that depends on the time taken as true.

    An empty result selects every document.
    """
    condition = condition.strip()
    if condition in at_another_time:
        return condition
    for operator in ("or", "and"):
        if len(terms := _split(condition, operator)) > 1:
            parts = [fixed_part(term, at_another_time) for term in terms]
            if operator == "or" and not all(parts):
                return ""
            return f" {operator} ".join(f"({part})" for part in parts if part)
    is_bracketed = condition.startswith("(") and condition.endswith(")")
    inner = condition[1:-1]
    return fixed_part(inner, at_another_time) if is_bracketed and _split(inner, "and") else ""


def _split(condition: str, operator: str) -> list[str]:
    """Split at `operator` outside brackets and texts. Gives nothing if the brackets do not pair."""
    terms, start, depth, in_between = [], 0, 0, False
    for token in _TOKEN.finditer(condition):
        word = token[0].lower()
        depth += (word in ("(", "case")) - (word in (")", "end"))
        if depth < 0:
            return []
        if depth == 0 and word == "between":
            in_between = True
        elif depth == 0 and word == "and" and in_between:
            in_between = False
        elif depth == 0 and word == operator:
            terms.append(condition[start : token.start()])
            start = token.end()
    return [*terms, condition[start:]]
