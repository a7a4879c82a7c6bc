"""The filter that groups lines and sums their amounts."""

from datetime import UTC
from decimal import Decimal

import pytest

from syncline.base.errors import TemplateError
from syncline.templating import Renderer


def totals(arguments, lines):
    return Renderer(UTC).render(f"{{{{ lines|totals({arguments}) }}}}", lines=lines)


def test_numbers_and_numeric_text_are_summed_exactly_in_order_of_first_appearance():
    lines = [
        {"sku": "B", "qty": 1, "amount": "0.1", "memo": "x"},
        {"sku": "A", "qty": "2", "amount": "12345678901234567890123456789.01"},
        {"sku": "B ", "qty": 2, "amount": Decimal("0.2")},
        {"sku": "A", "qty": -2, "amount": "0.01"},
        {"sku": None, "qty": 1, "amount": 1},
    ]
    assert totals("by='sku', sum=['qty', 'amount']", lines) == [
        {"sku": "B", "qty": 3, "amount": Decimal("0.3")},
        {"sku": "A", "qty": 0, "amount": Decimal("12345678901234567890123456789.02")},
        {"sku": None, "qty": 1, "amount": 1},
    ]


def test_a_field_is_named_by_the_end_of_its_path_unless_two_end_alike():
    lines = [{"item": {"no": "007"}, "depot": {"no": 7}, "v": {"数量": 1}}] * 2
    assert totals("['item.no', 'depot.no'], 'v.数量'", lines) == [
        {"item.no": "007", "depot.no": 7, "数量": 2}
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("by='skus', sum='qty'", "no line has the field `skus`"),
        ("by='sku', sum='price'", "`price` of line 2 is the text ''"),
        ("by='qty', sum='qty'", "names a field twice"),
    ],
)
def test_a_wrong_field_is_named(arguments, message):
    lines = [{"sku": "A", "qty": 1, "price": 1}, {"sku": "A", "qty": 1, "price": ""}]
    with pytest.raises(TemplateError, match=message):
        totals(arguments, lines)
