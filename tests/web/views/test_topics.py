"""Creating a topic file on an agent's page."""

import pytest

from memory.models import Policy, Proposal
from memory.services.agents import agent_settings
from tests.pages import press
from tests.runtimes import claude_code, notes, openclaw
from tests.support import make_agent, open_agent, run
from tests.sync.fleet import MAIN, synced

INDEX = "- [Deploys](deploys.md)\n"
ORDERS = "- Orders ship on Mondays\n"


@pytest.fixture
def folder(home):
    folder = claude_code(home, {"MEMORY.md": INDEX, "deploys.md": "- Never on a Friday\n"})
    run("add", folder)
    return folder


def files_in(folder):
    return {path.name: path.read_text() for path in folder.glob("*.md")}


def create(web, agent="claude-shop", **typed):
    address = f"/agents/{agent}/topics/new/"
    assert address in web.get(f"/agents/{agent}/").text
    return press(web, web.get(address), "the topic file", **{"name": "orders", "content": ORDERS} | typed)


def test_a_new_topic_is_written_linked_and_opened(web, folder):
    page = create(web, about="how orders ship")
    assert page.redirect_chain == [("/agents/claude-shop/memories/orders.md/", 302)]
    assert (folder / "orders.md").read_text() == ORDERS
    assert (folder / "MEMORY.md").read_text() == f"{INDEX}- [orders](orders.md): how orders ship\n"
    assert "does not link" not in page.text


@pytest.mark.parametrize("name", ["my orders (old)", "a[1]", "注文", "50%.md"])
def test_any_plain_name_gets_a_link_that_leads_to_its_file(web, folder, name):
    create(web, name=name)
    assert (folder / f"{name.removesuffix('.md')}.md").read_text() == ORDERS
    assert web.get("/agents/claude-shop/").context["findings"] == []


def test_the_link_goes_to_the_top_of_an_index_that_is_full(web, folder):
    (folder / "MEMORY.md").write_text(INDEX + notes(199))
    create(web)
    assert (folder / "MEMORY.md").read_text().startswith("- [orders](orders.md)\n")


@pytest.mark.parametrize("name", ["deploys", "Deploys.md", "memory", "../outside", ".hidden", " ", "a#1"])
def test_a_taken_or_unsafe_name_writes_nothing_and_keeps_the_text(web, folder, name):
    before = files_in(folder)
    page = create(web, name=name)
    assert page.status_code in (400, 409)
    assert ORDERS in page.text
    assert files_in(folder) == before
    assert files_in(folder.parent) == {}


def test_under_review_the_topic_and_its_link_wait_until_they_are_approved(web, folder):
    agent_settings.set_policy(open_agent("claude-shop"), Policy.REVIEW)
    before = files_in(folder)
    page = create(web)
    assert files_in(folder) == before
    assert Proposal.objects.count() == 2
    press(web, page, "Approve")
    assert (folder / "orders.md").read_text() == ORDERS


def test_a_runtime_with_no_index_gets_the_file_in_its_own_folder(web, home):
    folder = openclaw(home, {"MEMORY.md": "- fact\n"})
    run("add", folder)
    create(web, "openclaw")
    assert (folder / "memory/orders.md").read_text() == ORDERS
    assert (folder / "MEMORY.md").read_text() == "- fact\n"


def test_a_topic_of_a_synced_agent_arrives_on_its_machine(web, tmp_path):
    laptop, server = synced(tmp_path, {MAIN: "- Likes tea\n"})
    create(web, server.id)
    laptop.sync()
    assert laptop.texts["orders.md"] == ORDERS


def test_an_agent_with_one_file_cannot_have_a_topic(web, root):
    make_agent(root)
    assert "New topic file" not in web.get("/agents/ada/").text
    assert "has no topic files" in web.post("/agents/ada/topics/new/", {"name": "a", "content": "b"}).text
