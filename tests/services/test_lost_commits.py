"""PostgreSQL commits, and its answer is lost. Whichever commit that is, file, history and answer agree."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from memory.core import files
from memory.core.errors import ConnectionLost
from memory.core.findings.kinds import FindingKind
from memory.core.text import version_of
from memory.models import Intent, Proposal, ProposalStatus, Source
from memory.services.accounts import access_tokens
from memory.services.writes import write_path
from memory.web.form_recovery import ID_FIELD
from tests.callers import live, local
from tests.pages import Forms
from tests.reviewing import under
from tests.services.machines.test_exchange import Machine
from tests.services.racing import blocks_another, in_thread
from tests.services.relay import relayed
from tests.support import eventually, make_agent, open_agent, owner, signed_in

pytestmark = [pytest.mark.postgres, pytest.mark.django_db(transaction=True)]

OLD = "- base\n"
NEW = "- base\n- new\n"
APPEND = {"name": "edit_working_memory", "input": {"append": "- new"}}


@pytest.fixture
def relay(root):
    with relayed() as relay:
        yield relay


@dataclass
class Case:
    agent_id: str
    send: Callable  # makes the request, and gives the response
    marks: Callable = lambda memory: []  # what is stored with the change, each as a truth value
    old: str = OLD
    new: str = NEW
    has_later_steps: bool = False  # that store something, and so may fail though the file is written
    path: Path = field(init=False)
    history: list = field(init=False)

    def __post_init__(self):
        self.path = open_agent(self.agent_id).snapshot.location.memory_path
        self.history = self.versions()

    def versions(self):
        versions = open_agent(self.agent_id).memory.versions.order_by("number")
        return [(version.text.content, version.source) for version in versions]

    def is_done(self):
        """Asserts that it is done wholly or not at all."""
        added = self.versions()[len(self.history) :]
        text = self.path.read_text()
        marks = list(map(bool, self.marks(open_agent(self.agent_id).memory)))
        done = any(marks) if self.old == self.new else text != self.old
        assert text == (self.new if done else self.old)
        assert [content for content, _ in added] == ([self.new] if text != self.old else [])
        assert Source.OUTSIDE not in [source for _, source in added]
        assert marks == [done] * len(marks)
        return done


def pressing(browser, address, label):
    forms = Forms(browser.get(address)).posting
    form, button = next((form, each) for form in forms for each in form.buttons if label in each["text"])
    fields = form.fields | ({button["name"]: button.get("value") or ""} if "name" in button else {})
    return lambda: browser.post(button.get("formaction") or form.action, fields | {ID_FIELD: uuid4().hex})


def calling(name):
    client = Client(headers={"Authorization": f"Bearer {access_tokens.create(open_agent(name))}"})
    return lambda: client.post(f"/api/v1/agents/{name}/tools", APPEND, "application/json")


def saving(name):
    browser = signed_in(owner())
    draft = {"content": NEW, "version": version_of(OLD), "draft_id": uuid4().hex}
    script = {"HX-Request": "true"}
    return lambda: browser.post(f"/agents/{name}/", draft | {"attempt_id": uuid4().hex}, headers=script)


def write(root, name):
    make_agent(root, name)
    return Case(name, calling(name))


def write_after_a_kill(root, name):
    files.staging_path(make_agent(root, name)).touch()
    memory = open_agent(name).memory
    Intent.objects.create(memory=memory, content="- never\n", created_at=timezone.now())
    return Case(name, calling(name))


def held_write(root, name):
    under("review", root, name=name)
    return Case(name, calling(name), lambda memory: [memory.proposals.count() == 1], new=OLD)


def save(root, name):
    make_agent(root, name)
    return Case(name, saving(name), lambda memory: [memory.receipts.exists()])


def approval(root, name):
    under("review", root, name=name)
    number = live(name=name).append("- new")["proposal_id"]
    send = pressing(signed_in(owner()), f"/agents/{name}/proposals/{number}/", "Approve")
    approved = Proposal.objects.filter(pk=number, status=ProposalStatus.APPROVED)
    return Case(name, send, lambda memory: [approved.exists()])


def revert(root, name):
    make_agent(root, name)
    live(name=name).append("- new")
    send = partial(signed_in(owner()).post, f"/agents/{name}/review/revert/2/")
    return Case(name, send, lambda memory: [memory.rejections.exists()], NEW, OLD, has_later_steps=True)


def synced(name, text):
    machine = Machine(owner(), name)
    machine.link()
    machine.offer(text)
    machine.post("arrived", marks={"": machine.mark})
    return machine


def offering(machine, text):
    offer = {"id": uuid4().hex, "memory": "", "content": text, "mark": machine.mark}
    return lambda: machine.post("exchange", **offer)


def sync(root, name):
    return Case(f"ada@{name}", offering(synced(name, OLD), NEW))


def sync_with_a_clash(root, name):
    send = offering(synced(name, "- Port: 80\n"), "- Port: 81\n")
    write_path.save(open_agent(f"ada@{name}"), "- Port: 82\n")

    def marks(memory):
        return [[flag.finding.kind for flag in memory.flags.all()].count(FindingKind.SYNC_CONFLICT) == 1]

    return Case(f"ada@{name}", send, marks, "- Port: 82\n", "- Port: 82\n- Port: 81\n")


CASES = [write, write_after_a_kill, held_write, save, approval, revert, sync, sync_with_a_clash]


@pytest.mark.parametrize("stays_down", [False, True], ids=["back at once", "stays down"])
@pytest.mark.parametrize("prepare", CASES)
def test_file_history_and_answer_agree_after_a_cut_at_each_commit(root, relay, prepare, stays_down):
    refusals = 0
    for commit in count(1):
        case = prepare(root, f"agent-{commit}")
        relay.cut_at(commit, stays_down=stays_down)
        answer = case.send()
        was_cut = relay.has_cut
        relay.mend()
        connection.close()  # as the server does with a broken one, between requests

        done = case.is_done()
        if "may or may not have been saved" in answer.text:
            refusals += 1
            if case.old != case.new and not (stays_down or case.has_later_steps):
                assert not done
        else:
            assert answer.status_code < 400
            assert done
        if not done:
            assert case.send().status_code < 400
            assert case.is_done()
        if not was_cut:
            break
    assert refusals > 0


def lose_the_intents_commit(relay):
    while not Intent.objects.exists():  # a save may first have to commit something else, once
        agent = open_agent()
        relay.cut_at(1, stays_down=False)
        with pytest.raises(ConnectionLost):
            write_path.save(agent, "- never saved\n")
        connection.close()


def test_a_save_in_doubt_leaves_none_of_its_text_in_the_folder(root, relay):
    folder = make_agent(root).parent
    lose_the_intents_commit(relay)
    assert "".join(path.read_text() for path in folder.iterdir()) == OLD


def test_a_later_write_by_the_library_does_not_make_a_lost_save_look_as_if_it_had_landed(root, relay):
    make_agent(root)
    lose_the_intents_commit(relay)
    local().append("- new")
    assert [version.text.content for version in open_agent().memory.versions.order_by("number")] == [OLD, NEW]


def test_an_intent_that_commits_only_during_the_next_save_is_not_taken_for_one_that_landed(root):
    files.staging_path(make_agent(root)).touch()
    agent = open_agent()
    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            Intent.objects.create(memory=agent.memory, content="- never\n", created_at=timezone.now())
            next_save = in_thread(pool, write_path.save, agent, NEW)
            eventually(blocks_another)
        next_save.result()
    assert [version.text.content for version in open_agent().memory.versions.order_by("number")] == [OLD, NEW]
