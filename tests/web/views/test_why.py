"""Why did it forget? says "Never stored" only when that is so."""

import pytest

from memory.models import Role
from memory.services.agents import lifecycle, shared_memories
from memory.services.sessions import activity, buffers, explain
from memory.services.writes import write_path
from tests.callers import live
from tests.clock import days_later
from tests.doors import output
from tests.support import bullets, make_agent, open_agent, owner, signed_in, teammate


def asked(web, phrase):
    return web.get("/agents/ada/activity/", {"q": phrase})


@pytest.mark.parametrize("phrase", ["Ben's tea.", '"Ben’s tea"', "“likes Ben's tea.”", "tea, Ben's?"])
def test_quotes_and_stops_around_the_words_do_not_matter(web, root, phrase):
    make_agent(root, text="- Anna likes Ben's tea\n")
    assert [answer.fate for answer in asked(web, phrase).context["explanation"].answers] == ["delivered"]


def test_a_removed_heading_is_traced_to_the_version_that_removed_it(web, root):
    make_agent(root, text="## Travel plans\n- Rome\n")
    write_path.save(open_agent(), "- Rome\n")
    write_path.save(open_agent(), "- Rome\n- Oslo\n")
    page = asked(web, "travel plans")
    [answer] = page.context["explanation"].answers
    assert answer.text == "## Travel plans"
    assert answer.version.number == 2
    assert "removed or reworded in" in page.text


def test_it_says_when_the_log_does_not_reach_so_far(web, root, monkeypatch):
    monkeypatch.setattr(activity, "ENTRIES_PER_SESSION", 6)
    monkeypatch.setattr(activity, "CALLS_BETWEEN_TRIMS", 2)
    make_agent(root)
    caller = live()
    output(caller.call_tool, "store_item", content="Call the plumber")
    output(caller.call_tool, "clear_buffer")
    assert "Gone from the buffer" in asked(web, "plumber").text
    assert "Never stored" in asked(web, "electrician").text
    for _ in range(8):
        output(caller.call_tool, "tick_buffer")
    page = asked(web, "plumber").text
    assert "the log does not reach back" in page
    assert "Never stored" not in page


def with_shared(root, text, own="- base\n"):
    shared = lifecycle.create_shared("rules", owner(), text)
    make_agent(root, text=own, config={"workingMemoryShared": ["rules"], "workingMemoryTokens": 200})
    return shared


def fates(web, phrase):
    return [answer.fate for answer in asked(web, phrase).context["explanation"].answers]


def test_an_item_of_a_users_buffer_is_traced_to_that_user(web, root):
    make_agent(root)
    ann = live(user="ann")
    ann.store("Call the plumber")
    assert fates(web, "plumber") == ["in_buffer"]
    assert "ada · ann" in asked(web, "plumber").text
    output(ann.call_tool, "clear_buffer")
    assert fates(web, "plumber") == ["left_buffer"]
    assert explain.explain(open_agent(user="bo"), "plumber").answers == []


def test_a_line_of_a_detached_and_then_deleted_shared_memory_is_traced(web, root):
    shared = with_shared(root, "- Refunds take 30 days\n")
    shared_memories.detach(open_agent(), "rules")
    assert "a shared memory that this agent does not get now" in asked(web, "refunds").text
    shared.snapshot.location.memory_path.unlink()
    assert fates(web, "refunds") == ["removed"]


def test_it_names_the_shared_memory_that_pushed_a_line_out(web, root):
    with_shared(root, bullets(40, "rule"), own=bullets(14))
    assert "would fit without the shared memory rules" in asked(web, "fact number 13").text
    write_path.save(open_agent(), bullets(60))
    assert "would fit without" not in asked(web, "fact number 59").text


def test_with_no_role_on_a_shared_memory_only_what_the_agent_gets_is_shown(web, root):
    with_shared(root, f"{bullets(40, 'rule')}- Refunds go to account 4711\n")
    viewer = signed_in(teammate("vi", Role.VIEWER, agent=open_agent().record))
    assert fates(web, "refunds") == ["below_cut"]
    assert fates(viewer, "rule number 0") == ["delivered"]
    page = asked(viewer, "refunds").text
    assert "account 4711" not in page
    assert "Never stored" not in page
    assert "Shared memories on which you have no role" in page


def test_a_line_of_the_system_prompt_is_traced(web, root):
    make_agent(root).with_name("PERSONA.md").write_text("Be brief.\nAnswer in Portuguese.\n")
    assert "PERSONA.md, and not in a memory" in asked(web, "portuguese").text


def test_a_memory_that_cannot_be_read_is_named_as_not_searched(web, root):
    make_agent(root, text="- café\n".encode("latin-1"))
    page = asked(web, "café").text
    assert "A file that could not be read" in page
    assert "Never stored" not in page


def test_an_item_is_traced_after_its_session_has_ended(web, root):
    make_agent(root)
    buffers.change(open_agent(), "page", lambda buffer: buffer.store("Call the plumber"))
    with days_later(2):
        assert "Session page had this item" in asked(web, "plumber").text
        buffers.drop_idle()
        assert "left the buffer of session page" in asked(web, "plumber").text


@pytest.mark.parametrize("place", ["own", "shared"])
@pytest.mark.parametrize("delivered", [1, 12], ids=["one delivered", "more delivered than are listed"])
def test_a_left_out_line_is_listed_before_those_in_the_prompt(web, root, place, delivered):
    text = (
        "".join(f"- Tea {number}\n" for number in range(delivered))
        + bullets(60)
        + "- Tea, but never with milk or sugar in it\n"
    )
    if place == "own":
        with_shared(root, "- base\n", own=text)
    else:
        with_shared(root, text)
    assert fates(web, "tea")[:2] == ["below_cut", "delivered"]
