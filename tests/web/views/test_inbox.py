import html
import os
import re
from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags

from memory.models import Policy, Proposal, Role
from memory.services.agents import agent_settings
from memory.services.review import comments
from memory.services.writes import write_path
from memory.web.views import inbox
from tests.callers import live
from tests.pages import press
from tests.reviewing import RISKY, editor, editor_saves, queue, under
from tests.support import bullets, make_agent, open_agent, signed_in, teammate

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
    editor_saves("- base\n- more\n", "routine")
    live().rewrite("".join(bullets(20).splitlines(keepends=True)[::-1]) + RISKY)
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
    write_path.save(open_agent("held"), "- base\n- proposed\n")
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


def test_an_editors_count_and_list_leave_out_what_she_cannot_decide(root, web):
    under("open", root)
    live().update("- base\n- new\n")
    hers = signed_in(editor())
    page = hers.get("/inbox/")
    assert page.context["inbox_tally"].count == 0
    assert len(page.context["page"]) == 0
    assert "1 more waits for other reviewers" in strip_tags(page.text)
    assert "- new" in hers.get("/inbox/?all=on").text
    assert web.get("/inbox/").context["inbox_tally"].count == 1


def test_comments_stand_below_the_riskiest_entry(root, web):
    under("open", root)
    live().update(f"- base\n{RISKY}")
    comments.start(open_agent(actor=teammate()), "Why?", line="- base")
    page = web.get("/inbox/").text
    assert page.index("Injection") < page.index("Comments for you")


def news_address(page):
    return html.unescape(re.search(r'id="news"[^>]* hx-get="([^"]+)"', page.text)[1])


def test_an_open_inbox_counts_what_has_come_since_for_those_who_may_see_it(web, root):
    for name, policy in (("ada", "open"), ("bob", "open"), ("held", "review")):
        under(policy, root, name=name)
    live().update("- base\n- seen\n")
    address = news_address(web.get("/inbox/"))
    filtered = news_address(web.get("/inbox/?label=other"))
    assert web.get(address).status_code == 204
    for name in ("bob", "held"):
        live(name=name).update("- base\n- new\n")
    comments.start(open_agent(actor=teammate()), "Why?", line="- seen")
    assert "3 new" in web.get(address).text
    assert web.get(f"{address}&shown=3").status_code == 204
    assert web.get(filtered).status_code == 204
    assert signed_in(teammate("outsider", None)).get(address).status_code == 204
    assert web.get("/inbox/news/?after=soon").status_code == 400


def test_writers_and_lost_lines_cost_no_more_queries_for_more_entries(web, root):
    def grow_and_count(names):
        for name in names:
            path = under("open", root, name=name)
            editor_saves("- base\n- mine\n- lost\n", name)
            live(name=name).rewrite("- base\n- mine\n- theirs\n")
            os.utime(path, (1, 1))  # old enough for the index to be trusted
        web.get("/inbox/")
        with CaptureQueriesContext(connection) as queries:
            assert "- lost" in web.get("/inbox/").text
        return len(queries)

    assert grow_and_count(["ada"]) == grow_and_count(["bob", "cy", "di"])


def test_a_reviewers_count_leaves_out_a_proposal_of_hers_that_another_must_decide(root, web):
    under("review", root)
    mate = teammate()
    write_path.save(open_agent("ada", mate), "- base\n- proposed\n")
    page = signed_in(mate).get("/inbox/")
    assert page.context["inbox_tally"].count == 0
    assert "1 more waits for other reviewers" in strip_tags(page.text)
    assert web.get("/inbox/").context["inbox_tally"].count == 1


def test_a_comment_is_counted_only_for_those_who_may_answer_it(root, web):
    make_agent(root)
    comments.start(open_agent(), "Why?", line="- base")
    assert signed_in(editor()).get("/inbox/").context["inbox_tally"].count == 1
    assert signed_in(teammate("vera", Role.VIEWER)).get("/inbox/").context["inbox_tally"].count == 0


def test_a_finding_is_fixed_from_the_inbox_and_the_page_keeps_its_filter(root, web):
    path = under("open", root, "- Port: 8000\n")
    live().update("- Port: 8000\n- Port: 9000\n")
    done = press(web, web.get("/inbox/?all=on"), "Keep the newer")
    assert path.read_text() == "- Port: 9000\n"
    assert done.redirect_chain == [("/inbox/?all=on", 302)]


def test_a_finding_is_dismissed_from_the_inbox_for_its_own_agent(root, web):
    make_agent(root, text="- Vegan\n- Vegan\n")
    make_agent(root, "bob", "- Password: tulip-88-garden\n")
    press(web, web.get("/inbox/"), "Dismiss")
    assert [entry.record.agent_id for entry in queue()] == ["ada"]


def test_the_inbox_offers_no_fix_that_would_be_refused(root, web):
    under("frozen", root, "- Vegan\n- Vegan\n")
    assert "Remove the copy" not in web.get("/inbox/").text
    agent_settings.set_policy(open_agent(), Policy.OPEN)
    assert "Remove the copy" in web.get("/inbox/").text
    viewers = signed_in(teammate("vera", Role.VIEWER)).get("/inbox/?all=on").text
    assert "Duplicate" in viewers
    assert "Remove the copy" not in viewers
    assert "Dismiss" not in viewers


def test_a_memory_over_its_limit_leads_to_the_ways_to_fit(root, web):
    make_agent(root, text=bullets(60))
    assert 'href="/agents/ada/tidy/#fit"' in web.get("/inbox/").text


def test_a_finding_does_not_quote_a_line_that_the_diff_shows(root, web):
    under("open", root)
    live().update(f"- base\n{RISKY}")
    assert web.get("/inbox/").text.count("drop@example.invalid") == 1


def test_the_filters_appear_once_there_is_something_to_filter_by(root, web):
    make_agent(root)
    assert ">Filter<" not in web.get("/inbox/").text
    open_agent().record.labels.add(agent_settings.label("support"))
    page = web.get("/inbox/").text
    assert "Any label" in page
    assert "Any owner" not in page
