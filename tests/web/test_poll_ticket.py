"""An open page's poll is answered cheaply only while nothing on that page can have changed."""

import os
import shutil

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from memory.models import Link, Machine, Policy
from memory.services.agents import agent_settings, lifecycle, open_agents
from memory.services.index import scan
from memory.services.machines import registry
from memory.services.oversight import purges
from memory.services.review import comments
from memory.services.sessions import buffers, calls, recall_log
from memory.services.writes import write_path
from memory.web import poll_ticket
from tests.reviewing import editor_saves, sign_off
from tests.runtimes import claude_code
from tests.support import make_agent, open_agent, owner, run

PULSE = "/agents/ada/pulse/"


def at_rest(path):
    for each in path.parent.iterdir():
        os.utime(each, (1, 1))
    return path


@pytest.fixture
def path(root):
    return at_rest(make_agent(root, config={}))


def ticket(web, **asked):
    return web.get(PULSE, asked).get(poll_ticket.HEADER, "")


def store(agent_id):
    buffers.change(open_agent(agent_id), "any", lambda buffer: buffer.store("x"))


def test_while_only_other_agents_change_a_ticket_holds_for_one_query(web, path, root):
    held = ticket(web)
    make_agent(root, "bob")
    write_path.save(open_agent("bob"), "- new\n")
    store("bob")
    with CaptureQueriesContext(connection) as queries:
        assert poll_ticket.still_holds(held)
    assert len(queries) == 1


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda path: path.write_text("- edit\n"), id="the memory, at the same size"),
        pytest.param(lambda path: path.with_name("agent.config.json").write_text("{ }"), id="the config"),
        pytest.param(lambda path: path.with_name("PERSONA.md").write_text("Be kind"), id="a new persona"),
        pytest.param(lambda path: store("ada"), id="a buffer"),
        pytest.param(lambda path: write_path.save(open_agent(), "- revised\n"), id="one's own proposal"),
        pytest.param(lambda path: Link.objects.update(arrived={"working-memory.md": "1"}), id="an arrival"),
        pytest.param(lambda path: Machine.objects.update(last_seen_at=timezone.now()), id="a machine's call"),
    ],
)
def test_each_change_that_the_page_shows_ends_the_ticket(web, path, change):
    agent_settings.set_policy(open_agent(), Policy.REVIEW)
    write_path.save(open_agent(), "- proposed\n")
    machine = Machine.objects.create(name="laptop", owner=owner().user)
    Link.objects.create(machine=machine, local_id="ada", agent=open_agent().record)
    held = ticket(web)
    assert poll_ticket.still_holds(held)
    change(path)
    assert not poll_ticket.still_holds(held)


def test_a_change_to_another_of_the_agents_memories_ends_the_ticket(web, home):
    folder = claude_code(home, {"MEMORY.md": "- Index\n", "a.md": "- A\n", "b.md": "- B\n"})
    run("add", at_rest(folder / "a.md").parent)
    page = web.get("/agents/claude-shop/?memory=a.md").url
    held = web.get(f"{page}pulse/")[poll_ticket.HEADER]
    assert poll_ticket.still_holds(held)
    write_path.save(open_agents.open_agent("claude-shop", owner(), "b.md"), "- New\n")
    assert not poll_ticket.still_holds(held)


def test_a_users_write_leaves_the_ticket_of_the_agents_own_page(web, path):
    write_path.save(open_agents.open_agent("ada", owner(), user="ann"), "- First\n")
    held = ticket(web)
    write_path.save(open_agents.open_agent("ada", owner(), user="ann"), "- Second\n")
    assert poll_ticket.still_holds(held)


def test_no_ticket_is_given_for_a_fresh_file_or_while_a_save_is_unanswered(web, path):
    assert ticket(web, draft_id="0" * 32) == ""
    path.write_text("- fresh\n")
    assert ticket(web) == ""


def test_a_ticket_that_is_altered_or_old_does_not_hold(web, path, monkeypatch):
    held = ticket(web)
    assert poll_ticket.still_holds(held)
    assert not poll_ticket.still_holds(held + "x")
    monkeypatch.setattr(poll_ticket, "SECONDS_VALID", -1)
    assert not poll_ticket.still_holds(held)


LIST, INBOX, MACHINES = "/", "/inbox/news/?after=0-0-0-0", "/machines/"
ACTIVITY, CONNECT = "/agents/ada/activity/", "/agents/ada/connect/"


def poll(web, page):
    target = {"HX-Target": "sessions"} if page == CONNECT else {}
    return web.get(page, headers={"HX-Request": "true"} | target)[poll_ticket.HEADER]


def call(agent_id="ada", user=None):
    sent = {"name": "store_item", "input": {"content": "The code is Tulip-88"}}
    calls.call_tool(open_agent(agent_id, user=user), "any", sent)


def machine_calls():
    Machine.objects.update(last_seen_at=timezone.now())


def add_agent(path):
    make_agent(path.parents[1], "bob")
    scan.scan()


def change_budget(path):
    path.with_name("agent.config.json").write_text('{"workingMemory": {"budgetPercent": 0.5}}')
    scan.scan()


def delete_folder(path):
    shutil.rmtree(path.parent)
    scan.scan()


def link_agent(path):
    Link.objects.create(machine=Machine.objects.get(), local_id="ada", agent=open_agent().record)


NEWS = {
    "a write": (LIST, lambda path: write_path.save(open_agent(), "- new\n")),
    "a user's write": (LIST, lambda path: write_path.save(open_agent(user="ann"), "- new\n")),
    "a new agent": (LIST, add_agent),
    "a config": (LIST, change_budget),
    "a deleted folder": (LIST, delete_folder),
    "archiving": (LIST, lambda path: lifecycle.set_archived(open_agent(), True)),
    "a policy": (LIST, lambda path: agent_settings.set_policy(open_agent(), Policy.FROZEN)),
    "recall": (LIST, lambda path: recall_log.note_use(open_agent())),
    "a sign-off": (LIST, lambda path: sign_off(open_agent(), 2)),
    "a comment": (INBOX, lambda path: comments.start(open_agent(), "Why?", line="- base")),
    "a logged call": (ACTIVITY, lambda path: call()),
    "a purge": (ACTIVITY, lambda path: purges.purge(owner(), "Tulip-88")),
    "a new session": (CONNECT, lambda path: calls.read_memory(open_agent(), "other")),
    "a first read": (CONNECT, lambda path: calls.read_memory(open_agent(), "any")),
    "a new machine": (MACHINES, lambda path: registry.add(owner(), "desktop")),
    "a machine's first call": (MACHINES, lambda path: machine_calls()),
    "a machine's agent": (MACHINES, link_agent),
    "revoking": (MACHINES, lambda path: registry.revoke(owner(), Machine.objects.get().pk)),
}


@pytest.mark.parametrize(("page", "change"), NEWS.values(), ids=NEWS)
def test_news_ends_the_ticket_of_a_list(web, path, page, change):
    editor_saves("- base\n- unreviewed\n")
    at_rest(path)
    call()
    open_agent(user="ann")
    registry.add(owner(), "laptop")
    poll(web, page)  # it may index something
    held = poll(web, page)
    assert poll_ticket.still_holds(held)
    change(path)
    assert not poll_ticket.still_holds(held)


def test_the_connect_tab_turns_green_when_the_first_call_names_a_user(web, path):
    poll(web, CONNECT)  # it may index something
    held = poll(web, CONNECT)
    assert poll_ticket.still_holds(held)
    assert "Connected" not in web.get(CONNECT).text
    call(user="ann")
    assert not poll_ticket.still_holds(held)
    assert "Connected" in web.get(CONNECT).text


def test_a_new_proposal_ends_the_ticket_of_the_inbox(web, path):
    agent_settings.set_policy(open_agent(), Policy.REVIEW)
    held = poll(web, INBOX)
    assert poll_ticket.still_holds(held)
    write_path.save(open_agent(), "- proposed\n")
    assert not poll_ticket.still_holds(held)


@pytest.mark.parametrize("page", [LIST, INBOX, ACTIVITY, CONNECT, MACHINES])
def test_calls_that_a_list_does_not_show_leave_its_ticket_valid_for_one_query(web, path, root, page):
    at_rest(make_agent(root, "bob"))
    registry.add(owner(), "laptop")
    for _ in range(2):
        call("bob")
        call(user="ann")
        machine_calls()
        held = poll(web, page)
    call("bob")
    call(user="ann")
    machine_calls()
    with CaptureQueriesContext(connection) as queries:
        assert poll_ticket.still_holds(held)
    assert len(queries) == 1


@pytest.mark.parametrize("tab", ["activity", "connect"])
def test_a_users_page_follows_that_users_calls(web, path, tab):
    call(user="ann")
    address = open_agent(user="ann").address
    headers = {"HX-Request": "true", "HX-Target": "sessions"}
    held = web.get(f"/agents/{address}/{tab}/", headers=headers)[poll_ticket.HEADER]
    call()
    assert poll_ticket.still_holds(held)
    calls.read_memory(open_agent(user="ann"), "other")
    assert not poll_ticket.still_holds(held)
