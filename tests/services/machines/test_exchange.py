"""The server's side of a sync, through its routes."""

import re
from datetime import timedelta
from uuid import uuid4

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from memory.core import limits
from memory.core.errors import AlreadyExists, InvalidInput
from memory.core.store import mirrors
from memory.models import Label, Policy, Role, SyncConflict
from memory.services.accounts import access_tokens, roles
from memory.services.agents import agent_settings, fleet
from memory.services.machines import conflicts, registry
from memory.services.writes import write_path
from tests.pages import press
from tests.reviewing import queue
from tests.support import make_agent, open_agent, owner, signed_in, teammate

pytestmark = pytest.mark.django_db
PROFILE = {
    "runtime": "standard",
    "main": "working-memory.md",
    "name": "",
    "budget": 4000,
    "model": "",
    "reports": {},
}


class Machine:
    def __init__(self, person, name="laptop"):
        self.client = Client(headers={"Authorization": f"Bearer {registry.add(person, name)}"})
        self.mark = ""

    def post(self, path, **body):
        return self.client.post(f"/api/v1/sync/{path}", {"agent": "ada", **body}, "application/json")

    def link(self, **body):
        return self.post("link", **{"profile": PROFILE, **body})

    def offer(self, content, **body):
        reply = self.post(
            "exchange", **{"id": uuid4().hex, "memory": "", "content": content, "mark": self.mark, **body}
        ).json()
        self.mark = reply.get("mark", self.mark)
        return reply


def machine_owner(name):
    """With a role that reaches no agent."""
    return teammate(name, Role.VIEWER, label=Label.objects.get_or_create(name="unused")[0])


@pytest.fixture
def ann(root):
    return machine_owner("ann")


@pytest.fixture
def laptop(ann):
    machine = Machine(ann)
    machine.link()
    machine.offer("- Port: 80\n")
    machine.post("arrived", marks={"": machine.mark})
    return machine


def synced():
    return open_agent("ada@laptop")


def kinds():
    return [finding.kind for entry in queue() for finding in entry.findings]


def test_a_change_is_flagged_and_never_held_and_names_the_machines_owner(laptop):
    assert queue() == []
    agent_settings.set_policy(synced(), Policy.FROZEN)
    laptop.offer("- Port: 80\n- new\n")
    assert synced().snapshot.text == "- Port: 80\n- new\n"
    assert queue()[0].latest.author == "ann"
    assert kinds() == ["outside_edit"]


def test_a_machine_that_removes_a_persons_waiting_line_is_flagged_until_it_is_back(laptop):
    laptop.offer("- Port: 80\n- its own\n")
    write_path.save(synced(), "- Port: 80\n- its own\n- Always get a review\n")
    laptop.offer("- Port: 80\n- its own\n")
    laptop.offer("- Port: 80\n- Always get a review\n")
    assert kinds() == []
    laptop.offer("- Always get a review\n- new\n")
    laptop.offer("- new\n")
    assert kinds() == ["persons_line_removed"]
    laptop.offer("- Always get a review\n")
    assert kinds() == []


def test_a_conflict_keeps_both_texts_until_its_owner_chooses(laptop, ann):
    write_path.save(synced(), "- Port: 443\n")
    assert laptop.offer("- Port: 8080\n")["content"] == "- Port: 443\n- Port: 8080\n"
    assert "sync_conflict" in kinds()
    laptop.offer("- Port: 443\n- Port: 8080\n- later\n")

    client = signed_in(ann)
    page = f"/agents/ada@laptop/conflicts/{SyncConflict.objects.get().pk}/"
    assert page in client.get("/agents/ada@laptop/").text
    [part] = client.get(page).context["parts"]
    assert client.post(page).status_code == 400
    client.post(page, {f"side-{part.clash.key}": "mine"})
    assert synced().snapshot.text == "- Port: 8080\n- later\n"
    assert kinds() == []
    assert client.post(page, {f"side-{part.clash.key}": "theirs"}).status_code == 409


def test_the_second_to_resolve_a_conflict_hears_who_was_first_and_keeps_their_choice(laptop, ann, web):
    write_path.save(synced(), "- Port: 443\n")
    laptop.offer("- Port: 8080\n")
    link = re.search(r'href="([^"]+)">Resolve…', web.get("/inbox/").text)[1]
    stale = web.get(link, follow=True)
    first = signed_in(ann)
    press(first, first.get(link, follow=True), "Save", choose=["mine"])
    late = press(web, stale, "Save", choose=["theirs"])
    assert "already resolved by ann" in late.text
    assert "- Port: 443</textarea>" in late.text
    assert synced().snapshot.text == "- Port: 8080\n"
    assert "resolved already" in web.get(link, follow=True).text


def test_a_page_lists_only_the_latest_conflicts(laptop):
    for number in range(12):
        base = synced().snapshot.text
        laptop.offer(f"{base}- Key {number}: old\n")
        write_path.save(synced(), f"{base}- Key {number}: here\n")
        laptop.offer(f"{base}- Key {number}: there\n")
    assert SyncConflict.objects.count() == 12
    assert len(conflicts.unsettled(synced())) == 10


@pytest.mark.parametrize(("hours", "said"), [(0, "laptop gets the revert"), (3, "laptop is offline")])
def test_a_revert_says_which_machine_has_still_to_get_it(laptop, ann, web, hours, said):
    laptop.offer("- Port: 80\n- bad\n")
    ann.user.machines.update(last_seen_at=timezone.now() - timedelta(hours=hours))
    page = web.get("/inbox/")
    assert said in press(web, page, "Revert all").text


def test_what_a_reviewers_own_machine_synced_is_not_accepted_as_theirs(root, web):
    laptop = Machine(owner())
    laptop.link()
    laptop.offer("- Port: 80\n")
    laptop.post("arrived", marks={"": laptop.mark})
    laptop.offer("- Port: 80\n- bad\n")
    write_path.save(synced(), "- mine\n- Port: 80\n- bad\n")
    press(web, web.get("/inbox/"), "Revert all")
    assert synced().snapshot.text == "- mine\n- Port: 80\n"


def test_an_old_copy_shows_the_line_that_it_lost_and_can_be_reverted(laptop, web):
    laptop.offer("- Port: 80\n- newer\n")
    laptop.offer("- Port: 80\n")
    page = web.get("/inbox/")
    assert "- newer" in page.text
    press(web, web.get(reverse("version", args=[synced().address, 3])), "Revert only this change")
    assert synced().snapshot.text == "- Port: 80\n- newer\n"
    assert queue()[0].findings == []


def test_an_offer_that_is_sent_again_does_not_undo_a_revert(laptop):
    offer = {"id": uuid4().hex, "mark": laptop.mark}
    laptop.offer("- Port: 80\n- bad\n", **offer)
    write_path.save(synced(), "- Port: 80\n")
    assert laptop.offer("- Port: 80\n- bad\n", **offer)["content"] == "- Port: 80\n"


def test_a_file_that_is_as_in_an_earlier_version_is_flagged(laptop):
    laptop.offer("- Port: 80\n- new\n")
    laptop.offer("- Port: 80\n")
    assert kinds() == ["old_copy"]


def test_a_deletion_does_not_take_what_was_written_here_meanwhile(laptop):
    write_path.save(synced(), "- Port: 80\n- mine\n")
    assert laptop.offer(None)["content"] == "- Port: 80\n- mine\n"


def test_its_owner_and_admins_see_it_and_others_need_a_role(laptop, ann):
    others = teammate("stranger", None), teammate("friend", Role.VIEWER, agent=synced().record)
    assert [fleet.visible(person).count() for person in (ann, owner(), *others)] == [1, 1, 0, 1]
    assert open_agent("ada@laptop", ann).role is Role.EDITOR
    assert signed_in(others[0]).get("/agents/ada@laptop/").status_code == 404


def test_its_token_reaches_nothing_else_and_no_other_token_syncs(laptop, root):
    paths = ["agents", "tools", "agents/ada@laptop/memory"]
    assert {laptop.client.get(f"/api/v1/{path}").status_code for path in paths} == {403}
    personal = {"Authorization": f"Bearer {access_tokens.create_personal(owner())}"}
    assert Client(headers=personal).get("/api/v1/sync").status_code == 403
    assert Machine(machine_owner("bob"), "other").offer("- planted\n")["error"]["code"] == "not_found"


def test_its_token_ends_with_its_owners_account(laptop, ann):
    roles.set_active(owner(), ann.user.pk, False)
    roles.set_active(owner(), ann.user.pk, True)
    assert laptop.client.get("/api/v1/sync").status_code == 401


def test_joining_takes_the_editors_role_for_as_long_as_it_lasts(root):
    path = make_agent(root, "shared")
    bob = teammate("bob", Role.VIEWER)
    desktop = Machine(bob, "desktop")
    assert desktop.link(joining="shared").status_code == 403
    bob.user.grants.update(role=Role.EDITOR)
    assert desktop.link(joining="shared", profile=PROFILE | {"runtime": "hermes"}).status_code == 400
    assert desktop.link(joining="shared").json() == {"id": "shared"}
    desktop.offer("- mine\n")
    assert path.read_text() == "- base\n- mine\n"
    bob.user.grants.update(role=Role.VIEWER)
    assert desktop.offer("")["error"]["code"] == "not_found"
    assert desktop.client.get("/api/v1/sync", {"protocol": mirrors.PROTOCOL}).json()["agents"] == {}


@pytest.mark.parametrize(
    "name",
    ["../x.md", "/x.md", ".profile.json", "..", "a\\b.md", "a\0.md", "x" * 300 + ".md", "\ud800"],
    ids=ascii,
)
def test_no_name_from_a_machine_leaves_its_folder(laptop, tmp_path, name):
    laptop.link(agent="shop", profile=PROFILE | {"runtime": "claude-code", "main": "MEMORY.md"})
    before = set(tmp_path.rglob("*"))
    responses = [
        laptop.link(agent=name),
        laptop.link(agent="file", profile=PROFILE | {"runtime": "markdown", "main": name}),
        laptop.post("exchange", agent="shop", id=uuid4().hex, memory=name, content="x", mark=""),
    ]
    assert {response.status_code for response in responses} <= {400, 404}
    assert set(tmp_path.rglob("*")) == before


def test_the_limits_stop_growth_but_not_shrinking(laptop, monkeypatch):
    monkeypatch.setattr(limits, "MACHINE_AGENTS", 1)
    monkeypatch.setattr(limits, "MACHINE_BYTES", 5)
    assert laptop.link(agent="bob").status_code == 413
    assert laptop.offer("- Port: 80\n- more\n")["error"]["code"] == "limit_exceeded"
    assert laptop.offer("- Port\n")["content"] == "- Port\n"


def test_a_machines_name_is_safe_and_stays_its_owners(laptop):
    with pytest.raises(AlreadyExists, match="Someone else"):
        registry.add(owner(), "LAPTOP")
    for name in ("../x", "a@b", "", "hermes"):
        with pytest.raises(InvalidInput):
            registry.add(owner(), name)


def test_no_setting_is_saved_to_a_config_that_is_elsewhere(laptop):
    with pytest.raises(InvalidInput, match="stays on laptop"):
        agent_settings.set_limit(synced(), 9000)


def test_a_conflict_that_an_edit_has_settled_is_no_longer_offered(laptop, web):
    write_path.save(synced(), "- Port: 81\n")
    laptop.offer("- Port: 82\n")
    assert "Resolve…" in web.get("/agents/ada@laptop/").text
    write_path.save(synced(), "- Port: 81\n")
    assert "has both texts.</span>" not in web.get("/agents/ada@laptop/").text


def test_a_machine_that_has_only_the_template_takes_the_servers_text(laptop):
    assert laptop.offer(synced().snapshot.template, mark="")["content"] == "- Port: 80\n"


@pytest.mark.parametrize("removed_before", [False, True], ids=["in the file", "only in the history"])
def test_a_purge_names_a_machine_until_it_has_received_it(web, laptop, removed_before):
    def purge():
        return web.post("/purge/", {"phrase": "Elm Street"}, follow=True).text

    laptop.offer("- Lives in Elm Street\n")
    laptop.post("arrived", marks={"": laptop.mark})
    if removed_before:
        write_path.save(synced(), "- Lives elsewhere\n")
    assert "<strong>laptop</strong> has not received this purge" in purge()
    assert purge().count("has not received this purge") == 2
    assert "Elm" not in laptop.offer("- Lives in Elm Street\n")["content"]
    assert "has not received this purge" in web.get("/purge/").text
    laptop.post("arrived", marks={"": laptop.mark})
    assert [outcome.machines for outcome in web.get("/purge/").context["outcomes"]] == [[], []]


@pytest.mark.parametrize("tab", ["", "review/"])
def test_a_tab_offers_to_resolve_a_conflict_once(laptop, web, tab):
    write_path.save(synced(), "- Port: 81\n")
    laptop.offer("- Port: 82\n")
    assert web.get(f"/agents/ada@laptop/{tab}").text.count("Resolve…") == 1


def test_the_resolver_places_a_part_by_a_line_that_has_words(laptop, web):
    top = "---\nname: Ports\n---\n\n"
    laptop.offer(f"{top}- Port: 80\n")
    write_path.save(synced(), f"{top}- Port: 81\n")
    laptop.offer(f"{top}- Port: 82\n")
    page = web.get(f"/agents/ada@laptop/conflicts/{SyncConflict.objects.get().pk}/")
    assert "Part 1, after <code>name: Ports</code>" in page.text
