from memory.core.findings.ways_to_fit import arranged, ways_to_fit
from memory.core.markdown.template import DEFAULT_TEMPLATE
from tests.runtimes import claude_code, notes, snapshot_of
from tests.support import bullets


def test_a_move_says_how_many_lines_it_brings_in(agent):
    text = (
        DEFAULT_TEMPLATE.replace("\n\n## Key", f"\n{bullets(2)}{bullets(20)}\n## Key")
        + "- last <!-- pinned -->\n- lost\n"
    )
    move = ways_to_fit(agent, text)[-1]
    assert move.text.startswith("## Key Facts")
    assert "## Key Facts" in move.cut.text
    assert move.gained == 1


def test_a_step_that_brings_no_line_in_is_not_offered(agent):
    assert ways_to_fit(agent, bullets(60) + bullets(2)) == []


def test_a_section_that_would_be_cut_even_at_the_top_is_not_offered_for_moving(agent):
    text = f"## People\n- Ann\n- Bob\n## Setup\n- Port: 8000\n## Log\n{bullets(60)}## Keys\n- In the drawer\n"
    titles = [way.title for way in ways_to_fit(agent, text)]
    assert titles == ["Move “Keys” to the top"]


def test_where_lines_are_counted_the_blank_ones_that_mean_nothing_may_go(home):
    meaningful = "One paragraph.\n\nAnother.\n```\n# code\n\n- more code\n```\n"
    text = f"# Shop\n\n{meaningful}## Notes\n\n- first\n\n{notes(188)}"
    snapshot = snapshot_of(claude_code(home, {"MEMORY.md": text}))
    (fit,) = ways_to_fit(snapshot, text)
    assert fit.title == "Remove blank lines"
    assert fit.text == f"# Shop\n{meaningful}## Notes\n- first\n{notes(188)}"
    assert fit.gained == 2
    assert not fit.cut.truncated


def test_a_move_that_leaves_out_more_lines_than_it_brings_in_is_not_offered(home):
    text = f"## Log\n{notes(200)}## Gotchas\n- Refunds are in cents\n"
    snapshot = snapshot_of(claude_code(home, {"MEMORY.md": text}))
    assert ways_to_fit(snapshot, text) == []
    by_hand = arranged(snapshot, text, [1])
    assert by_hand.gained == 1
    assert by_hand.lost > 1
