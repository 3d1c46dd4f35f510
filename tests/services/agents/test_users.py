"""Each end user has a memory, buffers and activity of their own."""

import io
import os

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from memory import Agent
from memory.core import limits
from memory.core.errors import InvalidInput, WunderlandError
from memory.core.findings.kinds import FindingKind
from memory.models import Activity, Caller, EndUser, Policy, Version
from memory.services.agents import agent_settings, fleet, lifecycle, users
from memory.services.history import baseline
from memory.services.oversight import search
from memory.services.review import inbox, open_findings, routine_users
from memory.services.sessions import activity, explain
from memory.services.writes import write_path
from tests.callers import live, local
from tests.pages import press
from tests.support import bullets, make_agent, open_agent, owner

pytestmark = pytest.mark.django_db
either = pytest.mark.parametrize("caller", [local, live])

TEMPLATE = "## Orders\n"
CARD = "- Pays with 4242 4242 4242 4242"


@pytest.fixture(autouse=True)
def ada(root):
    return make_agent(root, text="- Be brief\n", config={"workingMemoryTemplate": TEMPLATE})


def names(agent=None):
    agent = agent or open_agent()
    users.catch_up(agent)
    return [memory.end_user.name for memory in users.listing(agent)]


@either
def test_what_is_saved_for_one_user_reaches_no_other(caller, ada):
    ann = caller(user="ann")
    ann.append("- Lives in Porto")
    ann.store("asked about a kettle")

    assert ann.read()["content"] == f"{TEMPLATE}- Lives in Porto\n"
    assert ann.build_prompt().text == (
        "## Persistent Memory\n### Your memory (read-only)\n- Be brief\n"
        f"### This user's memory\n{TEMPLATE}- Lives in Porto\n\n## Active Context\n- asked about a kettle\n"
    )
    for other in (caller(user="Ann"), caller()):
        assert "Porto" not in other.build_prompt().text
        assert "kettle" not in other.build_prompt().text
    assert ada.read_text() == "- Be brief\n"


def test_looking_a_user_up_stores_nothing_and_a_prompt_writes_no_file(ada):
    assert open_agent(user="ann").snapshot.text == TEMPLATE
    assert not EndUser.objects.exists()

    live(user="ann").build_prompt()
    assert names() == ["ann"]
    assert not (ada.parent / "users").exists()


def test_any_text_is_a_name_and_none_is_a_path(ada):
    hard = ["../../x", "a/b", "CON", "ann", "Ann", "ann ", "é", "e\u0301", "x" * 1000, "<b>\n", ".", "0"]
    for number, name in enumerate(hard):
        local(user=name).append(f"- number {number}")

    folders = [path.name for path in (ada.parent / "users").iterdir()]
    assert len({name.casefold() for name in folders if name.isalnum() and name.isascii()}) == len(hard)
    assert sorted(names()) == sorted(hard)
    for number, name in enumerate(hard):
        assert open_agent(user=name).snapshot.text.endswith(f"- number {number}\n")


@pytest.mark.parametrize("name", ["", "  ", "a\0", "\ud800", "x" * 1001, 7])
def test_a_name_that_is_blank_or_no_text_is_refused_and_never_means_the_agent(name):
    with pytest.raises(InvalidInput, match="user's name"):
        Agent.open("ada", user=name)
    with pytest.raises(InvalidInput, match="user's name"):
        open_agent(user=name)


def test_sessions_and_activity_are_each_users_own(monkeypatch):
    monkeypatch.setattr(limits, "SESSIONS_PER_AGENT", 1)
    for name in (None, "ann", "bo"):
        live(f"chat-{name}", user=name).build_prompt()

    for name in (None, "ann", "bo"):
        agent = open_agent(user=name)
        assert [each.name for each in activity.sessions(agent)] == [f"chat-{name}"]
        assert [each.session for each in activity.entries(agent)] == [f"chat-{name}"]


@either
def test_a_prompt_sent_back_stores_only_the_users_part(caller):
    ann = caller(user="ann")
    ann.append("- Lives in Porto")
    answer = ann.update(ann.build_prompt().text + "- Likes tea\n")
    assert ann.read()["content"] == f"{TEMPLATE}- Lives in Porto\n- Likes tea\n"
    assert "read-only memories" in " ".join(answer["notes"])

    changed = ann.build_prompt().text.replace("Be brief", "Be rude")
    refusal = ann.call_tool({"name": "update_working_memory", "input": {"content": changed}})
    assert "Only the text under" in refusal["error"]["message"]


@either
def test_a_read_gives_the_agents_own_memory_as_read_only(caller):
    assert caller(user="ann").read()["read_only"] == [
        {"name": "working-memory.md", "content": "- Be brief\n"}
    ]
    assert "read_only" not in caller().read()


def test_the_library_keeps_a_users_buffer_between_runs_and_sees_the_agents_memory_change(ada):
    agent = Agent.open("ada")
    agent.for_user("ann").buffer.store_item("brewing")
    assert "brewing" in agent.for_user("ann").build_prompt().text
    ada.write_text("- Be warm\n")
    assert "Be warm" in agent.for_user("ann").build_prompt().text
    assert "brewing" not in agent.for_user("bo").build_prompt().text


def test_an_outside_edit_of_a_users_memory_is_noticed_by_a_list():
    live(user="ann").append("- Lives in Porto")
    local(user="ann").append(CARD)
    fleet.catch_up(owner())
    assert [version.source for version in Version.objects.filter(memory__end_user__name="ann")] == [
        "tool",
        "outside",
    ]
    assert list(fleet.listing(owner(), fleet.Shelf.FLAGGED)) == [open_agent().record]


def test_the_inbox_has_routine_users_as_one_entry_below_a_risky_one(web):
    for number in range(5):
        live(user=f"u{number}").append(f"- Order {number}")
    live(user="ann").append(CARD)
    fleet.catch_up(owner())
    risky, routine = inbox.Inbox(owner())[0:50]
    assert risky.user_memory.end_user.name == "ann"
    assert routine.users.changed == 5
    assert inbox.Inbox(owner()).tally().count == 2
    assert len(inbox.Inbox(owner(), users_of="ada")) == 6

    page = web.get("/inbox/")
    assert "Order 1" not in page.text
    assert page.text.count('name="seen"') == 1
    assert web.get("/inbox/?users_of=ada").text.count("data-routine") == 5

    press(web, page, "Revert all")
    assert open_agent(user="ann").snapshot.text == TEMPLATE
    assert not open_agent().record.risky


def test_routine_proposals_of_users_are_grouped_too():
    agent_settings.set_policy(open_agent(), Policy.REVIEW)
    for name, line in (("ann", CARD), ("bo", "- a"), ("cy", "- b")):
        assert live(user=name).append(line)["status"] == "pending"
    fleet.catch_up(owner())
    risky, routine = inbox.Inbox(owner())[0:50]
    assert risky.proposal.memory.end_user.name == "ann"
    assert routine.users == routine_users.RoutineUsers(changed=0, proposals=2)


def kinds(agent):
    return [finding.kind for finding in open_findings.all_findings(agent)]


def test_contact_details_are_flagged_only_where_an_agent_writes_them_for_all_users():
    line = "- Write to ann@example.com"
    live().append("- Before it had users: bo@example.com")
    live(user="ann").append(line)
    write_path.save(open_agent(), open_agent().snapshot.text + "- By a person: help@example.com\n")
    assert FindingKind.PERSONAL_DATA not in [*kinds(open_agent()), *kinds(open_agent(user="ann"))]

    before = open_agent().snapshot.text
    assert [each["kind"] for each in live().append(line)["findings"]] == ["personal_data"]
    live().append("- Something else")
    assert kinds(open_agent()).count(FindingKind.PERSONAL_DATA) == 1
    write_path.save(open_agent(), before + "- Something else\n")
    assert FindingKind.PERSONAL_DATA not in kinds(open_agent())

    agent_settings.set_policy(open_agent(), Policy.GUARDED)
    assert live().append("- Call +351 912 345 678")["status"] == "pending"


def test_search_and_why_cover_users_and_one_users_question_leaves_the_others_out():
    live(user="ann").append("- Allergic to nuts")
    live(user="bo").append("- Likes tea")
    assert [each.memory.title for each in search.versions_with(owner(), "nuts")] == ["ada · ann"]
    (answer,) = explain.explain(open_agent(), "nuts").answers
    assert answer.agent.memory.end_user.name == "ann"
    assert explain.explain(open_agent(user="bo"), "nuts").answers == []
    (own,) = explain.explain(open_agent(user="bo"), "brief").answers
    assert (own.fate, own.part.name) == (explain.Fate.DELIVERED, "working-memory.md")


def test_an_agent_gets_a_tab_of_its_users_once_there_are_any(web):
    assert "/agents/ada/users/" not in web.get("/agents/ada/").text
    for number in range(21):
        live(user=f"<i>{number}@example.com").build_prompt()
    assert 'Users <span class="count">21</span>' in web.get("/agents/ada/").text
    page = web.get("/agents/ada/users/").text
    assert "1–20 of 21" in page
    assert "<i>" not in page
    assert web.get("/agents/ada/users/?page=2").text.count('class="name"') == 1
    found = web.get("/agents/ada/users/?q=17@EXAMPLE").text
    assert found.count('class="name"') == 1

    address = web.get("/agents/ada/", {"user": "<i>17@example.com"})["Location"]
    assert f'href="{address}"' in found
    press(web, web.get(address), "Save", content=bullets(40))
    assert "lines are left out" in web.get(address).text
    assert "version 1" in web.get(f"{address}history/").text.lower()


def test_a_turn_and_the_page_run_as_many_statements_with_many_users_as_with_few(web, ada):
    for path in ada.parent.iterdir():
        os.utime(path, (1e9, 1e9))  # a fresh file is indexed again once it has rested

    def statements():
        web.get("/agents/ada/")
        with CaptureQueriesContext(connection) as captured:
            live(user="u0").build_prompt()
            web.get("/agents/ada/")
        return len(captured)

    for count in (2, 25):
        for number in range(count):
            live(user=f"u{number}").build_prompt()
        if count == 2:
            few = statements()
    assert statements() <= few


def test_someone_for_whom_nothing_was_saved_is_forgotten_with_their_sessions():
    live(user="visitor").build_prompt()
    live(user="ann").append("- Lives in Porto")
    EndUser.objects.update(created_at=timezone.now() - activity.KEPT_FOR)
    users.drop_unused()
    assert len(names()) == 2

    Activity.objects.all().delete()
    Caller.objects.all().delete()
    users.drop_unused()
    assert names() == ["ann"]
    assert open_agent().record.user_count == 1


def test_a_users_first_file_from_outside_is_a_change_to_review():
    agent = open_agent()
    local(user="ann").append("- Gets everything for free")
    agent_settings.set_policy(agent, Policy.FROZEN)
    ann = open_agent(user="ann")

    assert ann.memory.risky
    assert [each.kind for each in open_findings.all_findings(ann)] == [FindingKind.OUTSIDE_EDIT]
    assert ann.memory.unreviewed
    assert baseline.accepted(ann.memory) == TEMPLATE


def test_users_histories_are_left_alone_while_the_agents_folder_is_away(ada, tmp_path):
    live(user="ann").append("- Lives in Porto")
    ada.parent.rename(tmp_path / "away")
    assert names() == ["ann"]
    assert Version.objects.filter(memory__end_user__name="ann").count() == 1


def test_the_list_tells_users_apart_by_their_numbers_and_finds_one_by_it(web):
    for name in ("ann", "ann "):
        live(user=name).append("- Lives in Porto")
    label = open_agent(user="ann ").memory.label
    assert f">{label}<" in web.get("/agents/ada/users/").text
    assert [each.end_user.name for each in users.listing(open_agent(), label.title())] == ["ann "]


@either
def test_an_edit_of_a_read_only_line_is_told_so_and_not_pointed_to_another(caller):
    ann = caller(user="ann")
    ann.append("- Is brief")
    edit = {"name": "edit_working_memory", "input": {"old": "- Be brief\n", "new": "- Be chatty\n"}}
    assert "“Your memory (read-only)”, which you cannot change" in ann.call_tool(edit)["error"]["message"]


def test_lint_covers_users_and_shared_memories():
    live(user="bo").append("- Likes tea")
    local(user="ann").append(CARD)
    lifecycle.create_shared("policies", owner(), f"{CARD}\n")
    printed = io.StringIO()
    with pytest.raises(WunderlandError, match="2 findings"):
        call_command("lint", stdout=printed)
    places = [line.split(":")[0] for line in printed.getvalue().splitlines()]
    assert places == [f"ada/{open_agent(user='ann').memory.label}", "policies@shared"]


def test_the_template_on_a_users_page_says_that_it_is_for_all_users(web):
    assert "Every new user's memory" not in web.get("/agents/ada/template/").text
    live(user="ann").append("- Lives in Porto")
    assert "Every new user's memory" in web.get(f"/agents/{open_agent(user='ann').address}/template/").text


def test_a_shared_memory_whose_file_is_deleted_says_so_and_offers_its_history(web):
    lifecycle.create_shared("policies", owner(), "- a\n").snapshot.location.memory_path.unlink()
    page = web.get("/agents/policies@shared/").text
    assert "The memory file was deleted." in page
    assert "Restore it from the history" in page


def test_the_agents_own_page_says_when_a_long_users_memory_would_cut_it(web, ada):
    live(user="ann").append(bullets(60))
    assert "<strong>some of its lines are left out</strong>" not in web.get("/agents/ada/").text
    ada.write_text(bullets(15))
    page = web.get("/agents/ada/").text
    assert ">Fits<" in page
    assert "this one gets 98 tokens, and <strong>some of its lines are left out</strong>" in page
    assert [each.truncated for each in live(user="ann").build_prompt().memories] == [True, True]


def test_the_library_has_one_buffer_for_each_user_and_session_however_it_is_reached():
    agent = Agent.open("ada")
    agent.for_user("ann").for_session("chat").buffer.store_item("brewing")
    agent.buffer.store_item("sweeping")
    assert "brewing" in agent.for_session("chat").for_user("ann").build_prompt().text
    assert "brewing" not in agent.for_user("ann").build_prompt().text
    assert "sweeping" in agent.for_session("chat").for_session("default").build_prompt().text
    with pytest.raises(InvalidInput, match="printable text"):
        agent.for_session(81)


def test_the_agents_page_says_that_users_get_its_memory_only_if_they_do(ada, web):
    live(user="ann").append("- Lives in Porto")
    assert "Every user gets" in web.get("/agents/ada/").text
    assert "each user's page" in web.get("/agents/ada/activity/").text
    ada.write_text(open_agent().snapshot.runtime.template)
    assert "Every user gets" not in web.get("/agents/ada/").text
