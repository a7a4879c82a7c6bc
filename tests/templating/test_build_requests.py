"""A project tests its mapping with `syncline.testing.build_requests`."""

import re

import pytest

from syncline.base.errors import DependencyMissingError, TemplateError
from syncline.testing import build_requests
from tests.support import strategies
from tests.support.world import CHECKOUT


def test_the_manuals_example_passes_in_the_sample_project(monkeypatch):
    page, names = (CHECKOUT / "docs/templates.md").read_text("utf-8"), {}
    exec(re.search(r"(?s)## Testing a mapping.*?```python\n(.*?)```", page)[1], names)
    monkeypatch.chdir(CHECKOUT)
    names["test_an_order"]()


def test_stand_ins_answer_every_kind_of_lookup_and_a_miss_raises(world):
    request = {
        "no": "{{ record.no }}{{ part.key }}",
        "by_number": "{{ lookup('customers', number=record.name).code }}",
        "by_field": "{{ lookup('customers', where={'code': 7}).variables.name }}",
        "absent": "{{ lookup('customers', id='9', default=none) }}",
        "receipt": "{{ delivered('orders', id='0', part='B') }}",
    }
    world.strategy("customers", strategies.customers())
    split = {"list": "lines", "by": "depot"}
    world.strategy("orders", strategies.orders(request=request, split=split))
    order = {"no": "SO", "name": "甲", "lines": [{"depot": "A"}, {"depot": "B"}]}
    given = {
        "lookups": {"customers": {1: {"code": 7.0, "variables": {"name": "甲"}}}},
        "receipts": {"orders": {"0": {"A": "R1", "B": "R2"}}},
        "project": world.root,
    }
    same = {"by_number": 7, "by_field": "甲", "absent": None, "receipt": "R2"}
    assert build_requests("orders", order, **given) == [{"no": "SOA"} | same, {"no": "SOB"} | same]
    with pytest.raises(DependencyMissingError, match="customers with number 乙"):
        build_requests("orders", order | {"name": "乙"}, **given)
    with pytest.raises(TemplateError, match="line 1 of `lines` has no `depot`"):
        build_requests("orders", order | {"lines": [{}]}, **given)
