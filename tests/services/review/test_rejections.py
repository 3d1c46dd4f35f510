import pytest

from memory.services.review import proposals, signoff
from memory.services.sessions import explain
from tests.callers import live
from tests.reviewing import decide, kinds, queue, under
from tests.support import open_agent

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("policy", ["open", "review"])
def test_a_rejected_line_that_returns_is_flagged_and_the_agent_gets_the_reason(root, policy):
    under(policy, root)
    agent = live()
    answer = agent.update("- base\n- The staging box is called heron\n")
    if policy == "open":
        signoff.decide([signoff.Choice(open_agent(), 1, 2, {"new-2"})], "It was retired")
        assert queue() == []
    else:
        assert explain.explain(open_agent(), "heron").answers[0].fate == "held"
        decide(proposals.reject, answer, "It was retired")
    assert explain.explain(open_agent(), "heron").answers[0].fate == "rejected"
    again = agent.update("- base\n* the staging box is called  heron.\n")
    assert kinds(again) == ["rejected_before"]
    assert "It was retired" in "".join(again["notes"])
    assert queue()[0].findings[0].kind == "rejected_before"


def test_a_line_that_the_reviewer_edited_out_is_remembered(root):
    under("review", root)
    decide(proposals.approve, live().update("- base\n- good\n- bad\n"), edited="- base\n- good\n")
    assert [each.text for each in open_agent().memory.rejections.all()] == ["- bad"]
