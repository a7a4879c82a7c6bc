import pytest

from syncline.connectors.kingdee.filters import fixed_part


@pytest.mark.parametrize(
    ("template", "fixed"),
    [
        ("", ""),
        ("S = 'C'", "S = 'C'"),
        ("D >= '@'", ""),
        ("D >= '@' AND S = 'C'", "(S = 'C')"),
        ("D between '@' and '@' and S = 'a and (b'", "(S = 'a and (b')"),
        ("(D >= '@' or A >= '@') and (S = 'C' or S = 'B')", "((S = 'C' or S = 'B'))"),
        ("(D >= '@' and S = 'C') or N = 1", "((S = 'C')) or (N = 1)"),
        ("D >= '@' or S = 'C'", ""),
        ("not (D < '@' and S = 'C') and N = 1", "(N = 1)"),
        ("(D) >= ('@')", ""),
    ],
)
def test_only_the_tests_that_do_not_move_with_the_window_are_kept(template, fixed):
    assert fixed_part(template.replace("@", "2023"), template.replace("@", "2025")) == fixed
