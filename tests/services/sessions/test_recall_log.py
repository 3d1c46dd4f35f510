import json
from datetime import timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from memory import Agent
from memory.core.recall.ranking import index_of
from memory.core.text import utf16_length
from memory.core.tools.delivery import HOOK_UNITS
from memory.models import Activity, AgentRecord, Attention, Caller, Version
from memory.services.accounts import access_tokens
from memory.services.index import scan
from memory.services.oversight import purges
from memory.services.review import open_findings
from memory.services.sessions import commands, explain, recall_log
from memory.services.sessions.commands import Invocation
from tests.doors import output
from tests.support import bullets, make_agent, open_agent, owner

pytestmark = pytest.mark.django_db

TEXT = f"## Notes\n{bullets(60)}\n## Health\n- Allergic to penicillin\n\n## Travel\n- Flies from Porto\n"
HTMX = {"HX-Request": "true"}


def run(command, message, **given):
    return commands.run("ada", owner(), Invocation(command, message=message, **given))["prompt"]


def fate(phrase):
    return explain.explain(open_agent(), phrase).answers[0].fate


@pytest.mark.parametrize("names_the_version", [False, True])
def test_a_rewrite_after_a_search_keeps_what_was_not_given(root, caller, names_the_version):
    path = make_agent(root, text=TEXT)
    agent = caller()
    found = output(agent.call_tool, "read_working_memory", query="allergic")
    assert found["content"] == "## Health\n- Allergic to penicillin\n"
    base = {"base_version": found["version"]} if names_the_version else {}
    agent.update(found["content"].replace("penicillin", "penicillin and nuts"), **base)
    assert path.read_text() == TEXT.replace("penicillin", "penicillin and nuts")


def test_a_rewrite_after_a_search_that_found_nothing_removes_nothing(root, caller):
    path = make_agent(root, text=TEXT)
    agent = caller()
    assert output(agent.call_tool, "read_working_memory", query="zebra")["content"] == ""
    agent.update("- Likes zebras\n")
    assert set(TEXT.splitlines()) < set(path.read_text().splitlines())


def test_a_rewrite_of_a_chosen_prompt_keeps_the_rest(root):
    path = make_agent(root, text=TEXT)
    agent = Agent.open("ada")
    agent.begin_turn("Porto")
    shown = agent.begin_turn("allergic").persistent.text
    output(agent.call_tool, "update_working_memory", content=shown.replace("cillin", "cillin, nuts"))
    assert path.read_text() == TEXT.replace("cillin", "cillin, nuts")


def test_a_turn_records_the_lines_it_chose_and_nothing_of_the_message(root):
    make_agent(root, text=TEXT)
    assert "penicillin" in run("turn", "Is Zebedee allergic?", session="s")["text"]
    assert "recalled for the message" in Activity.objects.get().text
    assert (
        "zebedee"
        not in serializers.serialize("json", [*Activity.objects.all(), *Caller.objects.all()]).lower()
    )
    assert fate("penicillin") == "chosen"
    assert fate("fact number 50 is") == "not_chosen"
    delivered = {age.number for age in recall_log.line_ages(open_agent(), TEXT) if age.delivered_at}
    assert 64 in delivered
    assert 52 not in delivered


def test_a_query_ticks_nothing_over_http_or_from_the_command(root, client):
    make_agent(root, text=TEXT)
    assert "Porto" in run("prompt", "flies")["text"]
    assert not Activity.objects.exists()
    token = access_tokens.create(open_agent())
    headers = {"Authorization": f"Bearer {token}"}
    answer = client.post(
        "/api/v1/agents/ada/prompt", {"message": "flies"}, "application/json", headers=headers
    )
    assert "Porto" in answer.json()["text"]


def listed():
    scan.index_stale()
    return AgentRecord.objects.get()


def test_an_agent_that_uses_recall_needs_no_attention_until_it_stops(root, web):
    make_agent(root, text=TEXT)
    run("turn", "allergic", session="s")
    assert listed().attention == Attention.FINE
    assert "Uses recall" in web.get("/").text
    assert "<strong>0</strong> Over the limit, without recall" in web.get("/overview/").text
    assert open_findings.in_text(open_agent()) == []
    AgentRecord.objects.update(recalled_at=timezone.now() - timedelta(days=8))
    recall_log.drop_lapsed()
    assert listed().attention == Attention.CUT


def test_a_share_that_is_set_is_still_lowered_for_a_hook(root):
    make_agent(root, text=bullets(900), config={"workingMemoryTokens": 50_000})
    assert utf16_length(run("turn", "fact", session="s", from_hook=True)["text"]) <= HOOK_UNITS


def test_a_relative_date_is_stale_after_a_week(root):
    make_agent(root, text="- The demo is tomorrow\n- The launch is on 3 May\n")
    assert open_findings.in_text(open_agent()) == []
    Version.objects.update(created_at=timezone.now() - timedelta(days=8))
    assert [(each.kind, each.line) for each in open_findings.in_text(open_agent())] == [("stale", 1)]


def test_a_purge_drops_what_recall_has_kept(root, transactional_db):
    make_agent(root, text=TEXT)
    run("turn", "allergic", session="s")
    kept = index_of(TEXT)
    assert index_of(TEXT) is kept
    purges.purge(owner(), "Allergic to penicillin")
    assert index_of(TEXT) is not kept


def test_the_preview_gives_each_line_its_reason_and_says_how_it_chose(root, web):
    make_agent(root, text=TEXT)
    page = web.post("/agents/ada/preview/", {"content": TEXT, "query": "allergic"}, headers=HTMX).text
    assert "- Allergic to penicillin <em>Matches “allergic”</em>" in page
    assert "by words alone" in page


def test_tidy_up_orders_the_sections_and_sets_the_share(root, web):
    path = make_agent(root, text=TEXT)
    page = web.get("/agents/ada/tidy/", {"arrange": "on", "place-0": "", "place-1": "2", "place-2": "1"}).text
    assert 'name="content" value="## Travel\n- Flies from Porto\n\n## Health\n' in page
    web.post("/agents/ada/limit/", {"limit": 900})
    assert json.loads(path.with_name("agent.config.json").read_text()) == {"workingMemoryTokens": 900}
