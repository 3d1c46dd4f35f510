"""A shared memory is written and reviewed once, and reaches each agent that it is attached to."""

import json

import pytest

from memory import Agent
from memory.core.errors import AlreadyExists, Conflict, Forbidden, InvalidInput, NotFound
from memory.core.store.mirrors import Profile
from memory.models import Activity, Policy, Role
from memory.services.access import as_itself
from memory.services.accounts import access_tokens
from memory.services.agents import agent_settings, fleet, lifecycle, shared_memories
from memory.services.index import scan
from memory.services.oversight import search
from memory.services.review import inbox
from memory.services.sessions import calls, explain
from memory.services.writes import write_path
from tests.callers import live, local
from tests.pages import press
from tests.support import bullets, make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db

ID = "policies@shared"
RULE = "- Refunds take 30 days\n"


@pytest.fixture
def shared(root):
    make_agent(root, config=b'{"llmModel": "gpt-4", /* kept */ "apiKey": "x"}')
    make_agent(root, "bob", bullets(15))
    made = lifecycle.create_shared("policies", owner(), RULE)
    shared_memories.attach(made, [open_agent(name).record.pk for name in ("ada", "bob")])
    return made


@pytest.mark.parametrize("caller", [local, live])
def test_an_agent_gets_it_labelled_and_writes_only_its_own(shared, root, caller):
    ada = caller()
    prompt = ada.build_prompt()
    assert prompt.text == (
        f"## Persistent Memory\n### Shared memory: policies (read-only)\n{RULE}### Your memory\n- base\n"
    )
    assert [each.name for each in prompt.memories] == [".shared/policies.md", "working-memory.md"]
    ada.update(prompt.text + "- new\n")
    assert (root / "ada/working-memory.md").read_text() == "- base\n- new\n"
    assert (root / ".shared/policies.md").read_text() == RULE

    write_path.save(open_agent(ID), "- Refunds take 14 days\n")
    assert "14 days" in ada.build_prompt().text
    assert "/* kept */" in (root / "ada/agent.config.json").read_text()


def test_it_is_no_agent(shared):
    assert [record.agent_id for record in fleet.current(owner())] == ["ada", "bob"]
    assert [record.agent_id for record in fleet.listing(owner(), fleet.Shelf.SHARED)] == [ID]
    for act in (
        lambda: access_tokens.create(shared),
        lambda: calls.call_tool(as_itself(shared), "", {"name": "tick_buffer"}),
        lambda: Agent.open(ID).build_prompt(),
    ):
        with pytest.raises(InvalidInput, match="agents only read"):
            act()
    with pytest.raises(NotFound):
        open_agent(ID, access_tokens.authenticate(f"Bearer {access_tokens.create(open_agent())}"))


def test_it_has_a_policy_of_its_own_and_is_reviewed_once(shared):
    agent_settings.set_policy(shared, Policy.REVIEW)
    editor = teammate("ed", Role.EDITOR, agent=shared.record)
    assert write_path.save(open_agent(ID, editor), f"{RULE}- Shipping is free\n").proposal_id
    assert [entry.record.agent_id for entry in inbox.Inbox(owner())[0:50]] == [ID]
    assert "Shipping" not in live().build_prompt().text


def test_attaching_takes_a_reviewer_of_the_agent_who_can_read_it(shared, root, client):
    make_agent(root, "cy")
    cy = open_agent("cy").record
    outsider = teammate("out", Role.ADMIN, agent=cy)
    client.force_login(outsider.user)
    assert client.post("/shared/attach/", {"shared": ID, "agents": cy.pk}).status_code == 404
    with pytest.raises(Forbidden):
        shared_memories.attach(open_agent(ID, teammate("ed", Role.EDITOR)), [cy.pk])
    assert open_agent("cy").snapshot.config.shared == ()


def test_attaching_is_for_all_of_a_selection_or_none(shared, root):
    make_agent(root, "cy")
    make_agent(root, "sealed").with_name("sealed.json").write_text("{}")
    with pytest.raises(Conflict, match="sealed cannot take it"):
        shared_memories.attach(shared, [open_agent(name).record.pk for name in ("cy", "sealed")])
    assert not (root / "cy/agent.config.json").exists()


def test_a_machine_cannot_name_one():
    sent = {
        "runtime": "standard",
        "main": "working-memory.md",
        "name": "",
        "budget": 4000,
        "model": "",
        "reports": {},
    }
    assert (
        Profile.load(sent | {"shared": ["policies"], "workingMemoryShared": ["policies"]}).config.shared == ()
    )
    with pytest.raises(InvalidInput):
        Profile.load(sent | {"runtime": "shared"})


@pytest.mark.parametrize(
    ("listed", "problem"),
    [
        (["gone"], "There is no shared memory “gone”"),
        (["../ada/working-memory"], "must be a list"),
        ("x", "must be a list"),
    ],
)
def test_a_name_that_leads_nowhere_is_reported_and_the_agent_still_gets_its_own(root, listed, problem):
    make_agent(root, config={"workingMemoryShared": listed})
    assert problem in open_agent().record.problem
    assert live().build_prompt().text.count("- base") == 1


def test_its_page_says_before_a_save_which_agents_it_would_push_over(shared, web):
    page = web.get(f"/agents/{ID}/").text
    assert page.count(">Fits<") == 2
    draft = RULE + bullets(8, "rule")
    preview = web.post(f"/agents/{ID}/preview/", {"content": draft}).text
    assert "<strong>1 agent</strong> over its limit" in preview
    assert [
        each.record.agent_id
        for each in shared_memories.audience(shared, draft).subscribers
        if each.is_pushed_over
    ] == ["bob"]

    write_path.save(shared, draft)
    scan.scan()
    assert [record.agent_id for record in fleet.listing(owner(), fleet.Shelf.CUT)] == ["bob"]
    assert live(name="bob").build_prompt().persistent.truncated
    assert not live().build_prompt().persistent.truncated


def test_it_is_made_attached_and_detached_in_the_browser(root, web):
    make_agent(root)
    page = press(web, web.get("/shared/new/"), "Create", name="policies", content=RULE)
    page = press(web, page, "Attach to the selected", choose=[str(open_agent().record.pk)])
    assert json.loads((root / "ada/agent.config.json").read_text()) == {"workingMemoryShared": ["policies"]}
    assert "Shared memory: policies (read-only) <span" in web.get("/agents/ada/").text
    assert "No agent gets this memory yet" in press(web, page, "Detach").text
    with pytest.raises(AlreadyExists):
        lifecycle.create_shared("Policies", owner())
    assert "cannot be a shared memory" in press(web, web.get("/shared/new/"), "Create", name="../x").text


def test_search_and_why_cover_it_and_its_history_takes_a_role_on_it(shared):
    write_path.save(shared, "- Shipping is free\n")
    assert [each.memory.agent.agent_id for each in search.versions_with(owner(), "shipping")] == [ID]
    viewer = teammate("vi", Role.VIEWER, agent=open_agent().record)
    (delivered,) = explain.explain(open_agent("ada", viewer), "shipping").answers
    assert (delivered.fate, delivered.part.shared) == (explain.Fate.DELIVERED, "policies")
    assert [each.fate for each in explain.explain(open_agent(), "refunds").answers] == [explain.Fate.REMOVED]
    assert explain.explain(open_agent("ada", viewer), "refunds").answers == []


def test_nothing_says_that_it_arrives_whole_while_a_users_memory_cuts_it(shared, web):
    ann = live(user="ann")
    ann.append("- Lives in Porto")
    assert "Over its limit for users" not in web.get(f"/agents/{ID}/").text

    write_path.save(shared, bullets(14, "rule"))
    assert "Over its limit for users with long memories" in web.get(f"/agents/{ID}/").text
    assert "rule number 13" in ann.build_prompt().text
    ann.append(bullets(40))
    assert "rule number 13" not in ann.build_prompt().text
    assert "; policies without lines" in Activity.objects.latest("pk").text
    assert [each.fate for each in explain.explain(open_agent(ID), "number 13").answers] == [
        explain.Fate.SHARED
    ]
    assert "logged with" in web.get(f"/agents/{ID}/activity/").text
