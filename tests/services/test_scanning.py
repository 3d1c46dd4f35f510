"""The first index takes agents in batches. It must leave what looking at each of them would."""

import pytest
from django.db import connection
from django.forms import model_to_dict
from django.test.utils import CaptureQueriesContext

from memory.models import AgentRecord, AuditEntry, Policy, Version
from memory.services import scanning, stewardship
from tests.support import SAVED, bullets, make_agent, open_agent, owner

pytestmark = pytest.mark.django_db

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
    stewardship.set_default_policy(owner(), Policy.GUARDED)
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
