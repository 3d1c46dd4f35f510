from datetime import timedelta

from django.utils import timezone
from django.utils.html import strip_tags

from memory.models import Policy, Proposal
from memory.services.agents import agent_settings
from memory.services.writes import writing
from memory.web.views import inbox
from tests.callers import live
from tests.reviewing import RISKY, queue, under
from tests.support import bullets, make_agent, open_agent

PASSWORD = "tulip-88-garden"


def test_every_page_shows_how_many_changes_wait_and_the_age_of_the_oldest(root, web):
    for name in ("ada", "bob", "cyd"):
        under("review", root, name=name)
        for number in range(4):
            answer = live(f"s{number}", name).update(f"- base\n- {number}\n")
            assert answer["status"] == "pending"
    oldest = Proposal.objects.filter(memory__agent__folder="cyd", session="s0")
    oldest.update(created_at=timezone.now() - timedelta(days=20))
    for page in ("/", "/agents/ada/", "/agents/bob/history/", "/inbox/"):
        assert "12 · oldest 20 d" in strip_tags(web.get(page).text), page


def test_one_added_line_stands_out_from_twenty_moves(root, web):
    under("open", root, bullets(20))
    under("open", root, name="routine")
    writing.save(open_agent("routine"), "- base\n- more\n")
    live().update("".join(bullets(20).splitlines(keepends=True)[::-1]) + RISKY)
    first, second = queue()
    assert first.changes[0].diff.added_lines() == [RISKY.strip()]
    assert first.changes[0].diff.removed == 0
    assert first.changes[0].diff.moved == 19
    assert first.findings[0].kind == "injection"
    assert first.latest.author == "ada"
    assert not first.routine
    assert second.routine
    assert "Injection</span></td>" in web.get("/inbox/").text


def test_the_inbox_keeps_its_order_across_pages(web, root, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    paths = {name: make_agent(root, name) for name in ("routine", "leaky", "held")}
    agent_settings.set_policy(open_agent("held"), Policy.REVIEW)
    web.get("/inbox/")
    paths["routine"].write_text("- base\n- more\n")
    paths["leaky"].write_text("- password: hunter2hunter2\n")
    writing.save(open_agent("held"), "- base\n- proposed\n")
    pages = [web.get(f"/inbox/?page={number}").context["page"] for number in (1, 2)]
    assert [[entry.record.agent_id for entry in page] for page in pages] == [["leaky", "held"], ["routine"]]


def test_a_secret_is_masked_in_the_inbox_and_the_lists(web, root):
    path = make_agent(root)
    web.get("/")
    path.write_text(f"- Password: {PASSWORD}\n")
    for page in ("/inbox/", "/agents/ada/review/", "/agents/ada/blame/", "/agents/ada/activity/?q=password"):
        text = web.get(page).text
        assert "••••" in text, page
        assert PASSWORD not in text, page
