import pytest

from memory.core.errors import InvalidInput
from memory.core.merge import pins
from tests.support import facts


@pytest.mark.parametrize(
    ("proposed", "expected"),
    [
        ("- a\n- Plan: basic\n", "- a\n- Plan: basic <!-- pinned -->\n"),
        ("- a\n- Plan: team <!-- pinned -->\n", "- a\n- Plan: basic <!-- pinned -->\n"),
        ("- a <!-- pinned --> <!-- pinned -->\n", "- a\n- Plan: basic <!-- pinned -->\n"),
        ("", "- Plan: basic <!-- pinned -->\n"),
    ],
)
def test_a_tool_can_neither_add_nor_remove_a_pin(proposed, expected):
    text, *_ = pins.enforced("- a\n- Plan: basic <!-- pinned -->\n", proposed)
    assert sorted(text.splitlines()) == sorted(expected.splitlines())


def test_a_pin_stays_in_its_section_and_leaves_other_sections_alone():
    pin = "- Port: 443 <!-- pinned -->\n"
    current = f"## Prod\n{pin}## Dev\n- Port: 8000\n"
    edited = current.replace("8000", "8080")
    assert pins.enforced(current, edited) == (edited, [], [])
    assert pins.enforced(current, current + pin)[0] == current
    assert pins.enforced(current, current.replace(pin, "") + pin)[0] == current


def test_a_pin_keeps_its_whole_path():
    current = "## Ann\n### Health\n- nuts <!-- pinned -->\n## Bob\n### Health\n- asthma\n"
    text, *_ = pins.enforced(current, "## Bob\n### Health\n- asthma\n")
    assert facts(text) == {"Ann > Health > nuts <!-- pinned -->", "Bob > Health > asthma"}


def test_a_fence_cannot_be_pinned_since_the_marker_would_protect_nothing():
    with pytest.raises(InvalidInput, match="nothing to pin"):
        pins.toggled("```sh\nmake\n```\n", 1)
