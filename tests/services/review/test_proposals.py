from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from memory.core.errors import Conflict, Forbidden
from memory.core.text import version_of
from memory.models import Source, User
from memory.services.access import Actor, as_itself
from memory.services.agents import history
from memory.services.review import proposals
from memory.services.writes import write_path
from tests.callers import live
from tests.reviewing import decide, under
from tests.support import open_agent, teammate

pytestmark = pytest.mark.django_db


def test_the_agents_next_read_tells_it_the_decision_once(root):
    under("review", root)
    agent = live()
    answer = agent.update("- base\n- new\n")
    assert agent.read()["proposals"][0]["status"] == "pending"
    decide(proposals.reject, answer, "Not true")
    assert agent.read()["notes"] == [f"Your proposal {answer['proposal_id']} is rejected. Not true"]
    assert agent.read()["notes"] == []


def test_a_proposal_is_approved_line_by_line(root):
    path = under("review", root, "- Plan: basic\n- keep me\n")
    decide(proposals.approve, live().rewrite("- Plan: pro\n## New\n"), without={"new-1", "old-2"})
    assert path.read_text() == "- Plan: basic\n- keep me\n## New\n"


def test_neither_an_agent_nor_the_proposer_can_approve_a_proposal(root):
    under("review", root)
    alone = {"proposal_id": write_path.save(open_agent(), "- base\n- one\n").proposal_id}
    decide(proposals.approve, alone)  # allowed while there is only one account
    mate = teammate()
    answer = {"proposal_id": write_path.save(open_agent(), "- two\n").proposal_id}
    with pytest.raises(Forbidden, match="their own"):
        decide(proposals.approve, answer)
    with pytest.raises(Forbidden, match="needs the reviewer role"):
        proposals.approve(as_itself(open_agent()), answer["proposal_id"], version_of("- two\n"))
    with pytest.raises(Conflict, match="revised after you saw it"):
        proposals.approve(open_agent("ada", mate), answer["proposal_id"], version_of("- other\n"))
    assert decide(proposals.approve, answer, actor=mate).text == "- two\n"


@pytest.mark.django_db(transaction=True)
def test_two_people_who_approve_together_apply_it_once(root):
    under("review", root)
    answer = live().update("- base\n- new\n")

    def click(user):
        try:
            return decide(proposals.approve, answer, actor=Actor.person(user, Source.BROWSER)).status
        except Conflict:
            return "refused"
        finally:
            connection.close()

    teammate()
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(click, list(User.objects.all()))) == ["refused", "saved"]
    assert history.versions(open_agent()).count() == 2
