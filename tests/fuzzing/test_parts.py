"""What holds when shared memories, the agent's own and a user's stand within one share."""

from hypothesis import given
from hypothesis import strategies as st

from memory.core.prompt import parts
from memory.core.prompt.counter import TokenCounter, counter_for
from memory.core.prompt.cut import HEADING, budget_for
from memory.core.recall.cue import Cue
from memory.core.text import split_lines
from tests.fuzzing import texts
from tests.fuzzing.test_recall import memories, phrases

LABELS = [
    parts.shared_label("a"),
    parts.shared_label("会議"),
    parts.OWN_LABEL + parts.READ_ONLY,
    parts.USERS_LABEL,
]


@given(
    st.lists(texts.LINES.map(texts.text) | memories(), min_size=1, max_size=4),
    st.integers(0, 900),
    st.just("") | phrases,
    st.booleans(),
)
def test_the_cap_holds_over_all_parts_and_none_starves_another(written, share, query, exact):
    counter = counter_for() if exact else TokenCounter()
    given_parts = [parts.MemoryPart(label, label, text) for label, text in zip(LABELS, written, strict=False)]
    division = parts.divided(given_parts, budget_for(share), counter, Cue(query))

    assert counter.count(division.text) == division.tokens <= share
    assert division.truncated == (parts.excess(given_parts, budget_for(share), counter) > 0)
    equal_part = (share - counter.count(f"{HEADING}\n")) // len(written)
    for part, cut in division.rows:
        assert cut.limit >= equal_part
        assert cut.truncated == (cut.whole_tokens > cut.limit)
        assert not cut.text or cut.text.startswith(f"{part.label}\n")
        kept = (
            line for number, line in enumerate(split_lines(part.text), 1) if number not in cut.dropped_lines
        )
        assert all(line.strip() in cut.text for line in kept)
    enough = max(cut.fitting_budget for cut in division.cuts.values())
    assert not parts.divided(given_parts, enough, counter).truncated
