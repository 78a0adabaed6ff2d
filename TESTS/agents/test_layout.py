"""A result as people read it. The layout may pad a figure, and never changes one."""

import pytest

from agentic.agents.layout import laid_out, table_in


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("0.30000000000000004", "0.3"),
        ("[1234567890123.45]", "1234567890123.45"),
        ("[('a', 1.5), ('bb', 20)]", "a    1.5\nbb  20.0"),
        ("{'a': 1e-07, 'b': 0.5}", "a  1e-07\nb    0.5"),
        ("[{'name': '\u6f22', 'n': 1}, {'name': 'abc'}]", "name  n\n\u6f22    1\nabc"),
        ("{'name': 'Al', 'n': 3}", "name  n\nAl    3"),
    ],
)
def test_a_printed_value_is_laid_out(printed, shown):
    assert laid_out(table_in(printed)) == shown
