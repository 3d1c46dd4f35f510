import pytest

from memory.services.sessions import explain
from tests.callers import LONG, live
from tests.doors import output
from tests.support import make_agent, open_agent

pytestmark = pytest.mark.django_db


def test_a_phrase_is_explained_as_delivered_cut_removed_evicted_or_never_stored(root, web):
    make_agent(root, text="- Likes TEA\n- likes cake\n- hidden\n")
    agent = live()
    agent.rewrite(f"- Likes TEA\n{LONG}")
    agent.update(f"- Likes TEA\n{LONG}- later\n")
    agent.build_prompt()
    for number in range(8):
        output(agent.call_tool, "store_item", content=f"errand {number}")

    def first_answer(phrase):
        return next(iter(explain.explain(open_agent(), phrase).answers), None)

    assert first_answer("likes  tea").fate == "delivered"
    assert first_answer("tea").served_at
    assert first_answer("hidden").fate == "below_cut"
    assert first_answer("hidden").version.number == 2
    assert first_answer("cake").fate == "removed"
    assert first_answer("cake").line.removed_in.author == "ada"
    assert first_answer("errand 0").entry.kind == "evicted"
    assert first_answer("errand 1").fate == "in_buffer"
    assert first_answer("coffee") is None
    pages = {
        "tea": "last got it",
        "hidden": "version 2",
        "cake": "Put back",
        "errand": "(evicted)",
        "x y": "Never stored",
    }
    for phrase, words in pages.items():
        assert words in web.get("/agents/ada/activity/", {"q": phrase}).text
