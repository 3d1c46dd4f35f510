"""The first index takes agents in batches. It must leave what looking at each of them would."""

import os

import pytest
from django.db import connection
from django.forms import model_to_dict
from django.test.utils import CaptureQueriesContext

from memory import Agent
from memory.core import files
from memory.core.config import agent_config
from memory.models import AgentRecord, AuditEntry, Policy, Version
from memory.services.agents import agent_settings
from memory.services.index import scanning
from memory.services.sessions import calling
from tests.support import SAVED, bullets, make_agent, open_agent, owner

pytestmark = pytest.mark.django_db

LEAKY_AND_LONG = f"- password: hunter2hunter2\n{bullets(60)}- last <!-- pinned -->\n"
TEXTS = {
    "plain": "- base\n",
    "namesake-in-text": "- base\n",
    "cut": bullets(60),
    "leaky": "- password: hunter2hunter2\n- a\n- a\n",
    "empty": "",
    "no-file": None,
    "not-text": (SAVED / "windows-1252.md").read_bytes(),
}


def rows():
    found = {}
    for record in AgentRecord.objects.all():
        head = record.head and model_to_dict(record.head, exclude=["id", "agent"])
        moments = {name: bool(getattr(record, name)) for name in ("cut_since", "waiting_since")}
        fields = model_to_dict(record, exclude=["id", "head", "baseline", "settled"]) | moments
        found[record.folder] = fields, head, record.baseline == record.head, record.versions.count()
    return found


def test_a_batch_leaves_the_same_rows_as_one_look_at_each(root):
    agent_settings.set_default_policy(owner(), Policy.GUARDED)
    for name, text in TEXTS.items():
        make_agent(root, name, text)
    scanning.scan()
    in_a_batch, audited = rows(), AuditEntry.objects.filter(action="write").count()
    AgentRecord.objects.all().delete()
    for name in TEXTS:
        open_agent(name)
    assert (in_a_batch, audited) == (rows(), 5)


def test_an_agent_that_is_opened_while_its_batch_is_being_read_gets_one_history(root):
    def opening_the_first(locations, _doing):
        yield from locations
        open_agent("a")

    make_agent(root, "a"), make_agent(root, "b")
    scanning.scan(track=opening_the_first)
    assert sorted(Version.objects.values_list("agent__folder", "number")) == [("a", 1), ("b", 1)]


def test_a_first_index_opens_a_transaction_for_each_batch_and_not_for_each_agent(root, monkeypatch):
    monkeypatch.setattr(scanning, "_BATCH_AGENTS", 10)
    for number in range(25):
        make_agent(root, f"agent-{number}")
    with CaptureQueriesContext(connection) as queries:
        scanning.scan()
    assert (sum(query["sql"].startswith("SAVEPOINT") for query in queries), Version.objects.count()) == (
        3,
        25,
    )


def test_a_link_whose_target_is_not_text_is_a_problem_of_its_own_agent(root, tmp_path):
    make_agent(root, "good")
    make_agent(root, "bad", None).symlink_to(os.fsencode(tmp_path) + b"/caf\xe9/x/memory.md")
    scanning.scan()
    assert {each.folder: bool(each.problem) for each in AgentRecord.objects.all()} == {
        "good": False,
        "bad": True,
    }


@pytest.mark.parametrize("text", [None, LEAKY_AND_LONG], ids=["template", "file"])
def test_a_read_has_the_same_figures_and_findings_with_the_index_as_without(root, monkeypatch, text):
    monkeypatch.setattr(files.Stamp, "recent", False)
    make_agent(root, text=text, config={"workingMemoryTemplate": LEAKY_AND_LONG})
    call = {"name": "read_working_memory"}
    indexed = calling.call_tool(open_agent(), "", calling.COMMAND, call)
    assert (indexed, indexed["findings"][0]["kind"]) == (
        Agent.open("ada").call_tool(call)["output"],
        "secret",
    )


def test_a_config_that_could_not_be_read_for_a_moment_does_not_stay_broken(root, monkeypatch):
    make_agent(root, config={"memory": {"retrievalBudgetTokens": 100_000}})
    with monkeypatch.context() as failing:
        failing.setattr(
            agent_config, "load", lambda _: agent_config.Config(problems=("Input/output error.",))
        )
        assert open_agent().record.token_limit == 200
    assert (open_agent().record.token_limit, open_agent().record.problem) == (5_000, "")
