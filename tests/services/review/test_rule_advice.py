"""A new line on the subject of a project's rule."""

import pytest

from benchmarks import rules as examples
from memory.core.findings import near_rules
from memory.core.recall import embedder
from memory.core.store import discovery
from memory.models import Policy, Proposal
from memory.services.agents import added_agents, agent_settings
from memory.services.index import scan
from memory.services.review import bulk, inbox, open_findings
from tests import toy_model
from tests.callers import live
from tests.repositories import Repo
from tests.reviewing import queue, sign_off
from tests.runtimes import add, claude_code
from tests.support import open_agent, owner, signed_in, teammate

pytestmark = pytest.mark.django_db

AGENT = "claude-shop"
RULES = "# Shop\n\n- Never push to main\n- Use pnpm\n- The database is Postgres\n- No <b>dog</b> photos\n"
PUSH = "- It is fine to push straight to main\n"


@pytest.fixture
def repo(home):
    repo = Repo.create(home / "code/shop", {"CLAUDE.md": RULES})
    added_agents.add(owner(), discovery.rules_of(repo.path))
    return repo


@pytest.fixture
def learn(home, repo):
    """Adds lines to the project's memory, as Claude Code would."""
    index = claude_code(home, {"MEMORY.md": "- Ada once pushed to main by mistake\n"}) / "MEMORY.md"
    add(index.parent)
    scan.scan()

    def learn(lines):
        index.write_text(index.read_text() + lines)
        scan.scan()

    return learn


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        (PUSH, "Never push to main"),
        ("- Install packages with npm\n", "Use pnpm"),
        ("- Orders are kept in MySQL\n", "The database is Postgres"),
    ],
)
def test_the_rule_is_beside_the_line_and_the_entry_is_out_of_bulk(learn, web, line, rule):
    learn("- Maria owns the search service\n" + line)
    [entry] = queue()
    assert [(each.kind, each.line, each.file, each.rule) for each in entry.findings] == [
        ("near_rule", 3, "CLAUDE.md", rule)
    ]
    assert not entry.routine
    assert not entry.risky
    page = web.get("/inbox/").text
    assert f"CLAUDE.md</a> says: {rule}" in page
    assert 'name="seen"' not in page
    assert f"says: {rule}" in web.get(f"/agents/{AGENT}/review/").text

    signed_off, [refusal] = bulk.sign_off(owner(), entry.seen)
    assert signed_off == 0
    assert "decide it by itself" in refusal
    sign_off(open_agent(AGENT), 2)
    assert queue() == []
    assert open_findings.all_findings(open_agent(AGENT)) == []


def test_unrelated_lines_stay_routine(learn):
    learn("- The main menu is slow\n- Push notifications go through a queue\n- pnpm caches in ~/.store\n")
    [entry] = queue()
    assert entry.routine
    assert bulk.sign_off(owner(), entry.seen) == (1, [])


def test_a_rule_that_is_committed_later_is_beside_a_line_that_still_waits(learn, repo):
    learn("- Friday is a good day to deploy\n")
    assert queue()[0].routine
    repo.commit({"CLAUDE.md": f"{RULES}- Do not deploy on Fridays\n"})
    scan.scan()
    assert [each.rule for each in queue()[0].findings] == ["Do not deploy on Fridays"]


def test_a_reviewer_with_no_role_on_the_rules_is_not_shown_them(learn):
    learn(PUSH)
    reviewer = teammate(agent=open_agent(AGENT).record)
    page = signed_in(reviewer).get("/inbox/").text
    assert "a rule that you have no role to read" in page
    assert "Never push" not in page
    assert "CLAUDE.md" not in page
    assert not inbox.Inbox(reviewer)[0:1][0].routine


@pytest.mark.parametrize("policy", [each for each in Policy if each not in (Policy.REVIEW, Policy.FROZEN)])
def test_it_holds_no_write_and_is_not_worked_out_during_one(learn, policy, monkeypatch):
    agent_settings.set_policy(open_agent(AGENT), policy)
    with monkeypatch.context() as patch:
        patch.delattr(near_rules, "closest")
        live(name=AGENT).append(PUSH)
        scan.scan()
    assert PUSH in open_agent(AGENT).snapshot.text
    assert [each.kind for each in queue()[0].findings] == ["near_rule"]


def test_a_proposal_has_the_rule_too_and_is_not_approved_in_bulk(learn, web):
    agent_settings.set_policy(open_agent(AGENT), Policy.REVIEW)
    live(name=AGENT).append(PUSH)
    proposal = Proposal.objects.get()
    assert not queue()[0].routine
    assert "says: Never push to main" in web.get("/inbox/").text
    assert "says: Never push to main" in web.get(f"/agents/{AGENT}/proposals/{proposal.pk}/").text
    approved, [refusal] = bulk.approve(owner(), {proposal.pk: proposal.version})
    assert approved == 0
    assert "decide it by itself" in refusal


def test_a_model_finds_a_rule_that_has_none_of_the_words(learn, web, tmp_path, monkeypatch):
    learn("- Post the puppy\n")
    assert queue()[0].routine
    monkeypatch.setenv("WUNDERLAND_MODEL", str(toy_model.write(tmp_path / "model")))
    assert embedder.loaded()
    assert "says: No &lt;b&gt;dog&lt;/b&gt; photos" in web.get("/inbox/").text


@pytest.mark.parametrize(
    ("rule", "line", "is_near"),
    [
        ("Use pnpm, never npm", "npm ci is quickest", True),
        ("npm is not allowed", "Start it with npx serve", True),
        ("Use pnpm, never npm", "pnpm lists the workspaces", False),
        ("Postgres in production, SQLite in tests", "SQLite locks the whole table", False),
        ("Indent with two spaces", "Tabs for indentation", True),
        ("Indent with two spaces", "The settings page has three tabs", False),
    ],
)
def test_another_tool_of_the_same_kind_is_on_the_subject(rule, line, is_near):
    assert bool(near_rules.closest([line], [rule])) is is_near


@pytest.mark.parametrize("project", examples.projects().values(), ids=examples.projects())
def test_words_alone_raise_few_false_alarms(project):
    alarms, lines = examples.counts(project, "other")
    assert alarms <= lines / 20
