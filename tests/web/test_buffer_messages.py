import pytest

from memory.models import Policy
from memory.services.agents import agent_settings
from tests.support import make_agent, open_agent


def store(web, content, priority):
    item = {"item_content": content, "priority": priority}
    return web.post("/agents/ada/buffer/store/", item, follow=True)


def said(response):
    return " ".join(map(str, response.context["messages"]))


@pytest.mark.parametrize(
    ("priority", "message"),
    [
        ("low", "The item was not kept, because the buffer is full and it was the weakest."),
        ("high", "Stored. The buffer was full, so it evicted 1 item."),
    ],
)
def test_storing_in_a_full_buffer_says_which_item_left(web, root, priority, message):
    make_agent(root)
    for number in range(7):
        store(web, f"item {number}", "normal")
    assert said(store(web, "one more", priority)) == message


def consolidate(web):
    item = store(web, "train at nine", "critical").context["picture"].slots[0].item
    return web.post("/agents/ada/buffer/consolidate/", {"item": item.id}, headers={"HX-Request": "true"})


def test_an_item_is_in_memory_in_the_answer_that_consolidates_it(web, root):
    make_agent(root)
    assert "In memory" in consolidate(web).text


def test_an_item_whose_line_is_pinned_is_in_memory(web, root):
    make_agent(root, text="- train at nine <!-- pinned -->\n")
    assert "In memory" in store(web, "train at nine", "low").text


def test_an_item_that_waits_for_review_is_not_in_memory(web, root):
    make_agent(root)
    agent_settings.set_policy(open_agent(), Policy.REVIEW)
    assert "In memory" not in consolidate(web).text


def test_a_tick_does_not_call_a_proposed_item_consolidated(web, root):
    make_agent(root, config={"workingMemoryBuffer": {"autoConsolidateTicks": 1}})
    agent_settings.set_policy(open_agent(), Policy.REVIEW)
    store(web, "train at nine", "critical")
    message = said(web.post("/agents/ada/buffer/tick/", follow=True))
    assert message == "One tick passed. Proposed 1 item for the memory."
