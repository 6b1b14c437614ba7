import pytest

from roost.core.names import nodes_called


@pytest.mark.parametrize(
    ("typed", "meant"), [("A", ["a"]), ("b", ["b.x", "b.y"]), ("a.z", ["a"]), ("b.X", ["b.x"]), ("c", [])]
)
def test_a_node_may_be_named_by_a_short_or_a_long_form(typed, meant):
    assert nodes_called(typed, ["a", "a.x", "b.x", "b.y"]) == meant
