"""Several machines and what people do to them: joining, archiving, deleting, and mixing up their tokens."""

import re
import socket

import pytest

from memory.core.errors import Forbidden, InvalidInput, Unauthorized, WunderlandError
from memory.models import AgentRecord, Link, Machine, Role, SyncConflict
from memory.services.agents import lifecycle
from memory.services.machines import links, registry
from memory.services.oversight import erasure
from tests.pages import press
from tests.runtimes import hermes, snapshot_of
from tests.support import owner, teammate
from tests.sync.fleet import AGENT, MAIN, Computer, joined, synced

pytestmark = pytest.mark.django_db
TEA = "- Likes tea\n"
NUTS = "- Is allergic to nuts\n"


def link_of(computer):
    return Link.objects.get(machine__name=computer.name)


def test_a_copy_that_its_machine_left_is_archived_and_says_so(tmp_path, web):
    _, server = synced(tmp_path, {MAIN: TEA})
    desktop, left = synced(tmp_path, {MAIN: NUTS}, "desktop")
    desktop.sync(server.id)
    assert left.open().record.archived
    assert "No machine syncs this copy any more" in web.get(f"/agents/{left.id}/").text
    assert "No machine syncs" not in web.get(f"/agents/{server.id}/").text


def test_two_machines_cannot_swap_copies(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    desktop, left = synced(tmp_path, {MAIN: NUTS}, "desktop")
    desktop.sync(server.id)
    with pytest.raises(WunderlandError, match="is archived"):
        laptop.sync(left.id)


def test_two_machines_are_joined_on_the_page(tmp_path, web):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    assert "Join this agent" not in web.get("/machines/").text
    assert "AGENT --with " in web.get("/machines/").text
    desktop, _ = synced(tmp_path, {MAIN: NUTS, "food.md": "- Rice\n"}, "desktop")
    chosen = {"link": link_of(desktop).pk, "other": link_of(laptop).pk}
    page = press(web, web.get("/machines/"), "Join", **chosen)
    assert f"joined to {server.id}" in page.text
    desktop.sync()
    laptop.sync()
    assert laptop.texts == desktop.texts == {MAIN: TEA + NUTS, "food.md": "- Rice\n"}
    assert "joined already" in press(web, page, "Join", **chosen).text


def test_not_even_an_admin_joins_another_persons_machines(tmp_path):
    laptop, _ = synced(tmp_path, {MAIN: TEA})
    desktop, _ = synced(tmp_path, {MAIN: NUTS}, "desktop")
    with pytest.raises(InvalidInput, match="your own machines"):
        links.join(teammate("ann", Role.ADMIN), link_of(desktop).pk, link_of(laptop).pk)


def test_an_archived_agent_is_not_synced_until_it_is_unarchived(tmp_path, web):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    desktop = joined(tmp_path, server)
    assert "it is not synced with desktop or laptop" in web.get(f"/agents/{server.id}/settings/").text
    lifecycle.set_archived(server.open(), True)
    desktop.write(TEA + NUTS)
    assert "Not synced. This agent is archived on the server" in desktop.sync()
    assert server.texts == {MAIN: TEA}
    assert "While this agent is archived" in web.get(f"/agents/{server.id}/").text
    lifecycle.set_archived(server.open(), False)
    desktop.sync()
    laptop.sync()
    assert laptop.texts == {MAIN: TEA + NUTS}


def test_a_deleted_agent_stays_deleted_until_its_machines_owner_asks(tmp_path, web):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    desktop = joined(tmp_path, server)
    assert "no longer synced with desktop or laptop" in web.get(f"/agents/{server.id}/settings/").text
    erasure.delete_agent(server.open())
    for each in (laptop, desktop):
        assert "Not synced. This agent was deleted on the server" in each.sync()
        assert each.texts == {MAIN: TEA}
    assert not AgentRecord.objects.exists()
    with pytest.raises(InvalidInput, match="not among the deleted agents"):
        links.send_again(teammate("ann", Role.ADMIN), link_of(desktop).pk)
    press(web, web.get("/machines/"), "Sync it again")
    desktop.sync()
    laptop.sync(f"{AGENT}@desktop")
    assert link_of(laptop).agent == link_of(desktop).agent == AgentRecord.objects.get()


def test_one_machines_token_is_refused_on_another_until_that_replaces_it(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    other = Computer(tmp_path, "other", {MAIN: NUTS})
    for token in (laptop.token, registry.add(owner(), "laptop")):
        other.use_token(token)
        with pytest.raises(Forbidden, match="is a different computer"):
            other.sync()
    laptop.sync()
    assert server.texts == {MAIN: TEA}
    registry.revoke(owner(), Machine.objects.get(name="laptop").pk)
    other.use_token(registry.add(owner(), "laptop"))
    other.sync()
    assert other.texts == {MAIN: TEA + NUTS}


def test_a_machine_is_known_again_after_a_new_host_name_and_then_a_lost_data_folder(tmp_path, monkeypatch):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    monkeypatch.setattr(socket, "gethostname", lambda: "renamed")
    laptop.sync()
    laptop.forget()
    laptop.write(TEA + NUTS)
    laptop.sync()
    assert server.texts == {MAIN: TEA + NUTS}


def test_a_name_that_is_added_twice_has_one_token(tmp_path, web):
    laptop = Computer(tmp_path, "laptop", {MAIN: TEA})
    page = web.post("/machines/", {"name": "laptop"}).text
    assert "its old token no longer works" in page
    with pytest.raises(Unauthorized):
        laptop.sync()
    laptop.use_token(re.search(r"wm_\w+", page)[0])
    laptop.sync()
    refused = web.post("/machines/", {"name": "LAPTOP"})
    assert refused.status_code == 409
    assert "You already sync a machine called “laptop”" in refused.text
    laptop.sync()


def test_a_clash_and_blame_name_both_machines(tmp_path, web):
    laptop, server = synced(tmp_path, {MAIN: f"- Port: 80\n{TEA}"})
    desktop = joined(tmp_path, server)
    laptop.write(f"- Port: 443\n{TEA}")
    laptop.sync()
    server.write(f"- Port: 443\n{TEA}{NUTS}")
    desktop.write(f"- Port: 8080\n{TEA}")
    assert "desktop and laptop changed the same lines" in desktop.sync()
    page = web.get(f"/agents/{server.id}/conflicts/{SyncConflict.objects.get().pk}/").text
    assert "desktop and laptop changed" in page
    assert "The server" not in page
    blame = web.get(f"/agents/{server.id}/blame/").text
    assert "sync from laptop" in blame
    assert "sync from desktop" in blame


def test_a_clash_with_an_edit_on_the_page_names_the_server(tmp_path):
    laptop, server = synced(tmp_path, {MAIN: f"- Port: 80\n{TEA}"})
    desktop = joined(tmp_path, server)
    server.write(f"- Port: 443\n{TEA}")
    laptop.write(f"- Port: 80\n{TEA}{NUTS}")
    laptop.sync()
    desktop.write(f"- Port: 8080\n{TEA}")
    assert "desktop and the server changed" in desktop.sync()


@pytest.mark.parametrize("name", [MAIN, "new.md"])
def test_a_file_that_is_not_utf8_is_named_with_the_cause_until_it_is_mended(tmp_path, web, name):
    laptop, server = synced(tmp_path, {MAIN: TEA})
    (laptop.folder / name).write_bytes("- Likes a café\n".encode("latin-1"))
    laptop.sync(may_fail=True)
    page = web.get(f"/agents/{server.id}/").text
    assert re.search(f"laptop cannot sync <code>{name}</code>.*UTF-8", page)
    assert "Not yet on" not in page
    assert "1 file not synced" in web.get("/machines/").text
    laptop.write(TEA, name)
    laptop.sync()
    assert "cannot sync" not in web.get(f"/agents/{server.id}/").text


def test_the_list_measures_and_names_the_file_that_is_full(tmp_path, web):
    laptop = Computer(tmp_path, "laptop", {})
    folder = hermes(laptop.home, {MAIN: "Uses make", "USER.md": "x" * 1400})
    with laptop.syncer():
        snapshot_of(folder)
    laptop.sync_all("hermes")
    page = web.get("/").text
    assert ">Full<" in page
    assert 'href="/agents/hermes@laptop/memories/USER.md/">USER.md</a>' in page
    assert "1,400 of 1,375 characters" in page


def test_the_page_links_agents_and_drops_a_revoked_machine(tmp_path, web):
    _, server = synced(tmp_path, {MAIN: TEA})
    assert f'href="/agents/{server.id}/"' in web.get("/machines/").text
    page = press(web, web.get("/machines/"), "Revoke").text
    assert "<table" not in page
    assert "laptop" not in web.get("/machines/").text.replace("owner-laptop", "")


def test_a_synced_agent_says_how_another_machine_joins_it(tmp_path, web):
    _, server = synced(tmp_path, {MAIN: "- Likes tea\n"})
    for tab in ("", "settings/"):
        assert f"sync AGENT --with {server.id}" in web.get(f"/agents/{server.id}/{tab}").text
