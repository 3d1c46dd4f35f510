"""Erasing a user, deleting an agent and purging, while calls are under way."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest
from django.db import connection, transaction
from django.test import Client

from memory.core import files
from memory.core.text import version_of
from memory.models import Activity, AgentRecord, EndUser, Intent, MemoryRecord
from memory.services import transactions
from memory.services.accounts import access_tokens
from memory.services.oversight import erasure, purge_proof, purges, vacuum
from tests.callers import live
from tests.services.oversight.test_purge_proof import everything_stored
from tests.services.racing import blocks_another, in_thread
from tests.support import eventually, make_agent, open_agent, owner

pytestmark = pytest.mark.django_db(transaction=True)

PRIVATE = "- Lives at 12 Zqstreet\n"


def tool(name, **arguments):
    return "tools", {"name": name, "input": arguments}


CALLS = {
    "turn": ("turn", {"message": "Where is my parcel?"}),
    "item": tool("store_item", content="an order"),
    "update": tool("update_working_memory", content=f"{PRIVATE}- Likes tea\n"),
    "append": tool("edit_working_memory", append="- Likes tea"),
}
SLOW_CALLS = [pytest.param(each, marks=pytest.mark.slow) for each in ("turn", "item")]


@pytest.fixture(autouse=True)
def no_compacting(monkeypatch):
    """It takes most of the time, and has tests of its own."""
    monkeypatch.setattr(vacuum, "compact", lambda: True)


def caller(name="ada", query=""):
    client = Client(headers={"Authorization": f"Bearer {access_tokens.create(open_agent(name))}"})
    return lambda path, body: client.post(f"/api/v1/agents/{name}/{path}?{query}", body, "application/json")


@contextmanager
def interrupted(step, act, *, unless=lambda: False):
    """Run `act` before the block's query or transaction of that number. Yields a list, for its result."""
    steps, results = count(), []

    def pass_step():
        if not (connection.in_atomic_block or unless()) and next(steps) == step:
            results.append(act())

    def before_query(execute, sql, *arguments):
        if not sql.startswith(("BEGIN", "PRAGMA")):
            pass_step()
        return execute(sql, *arguments)

    def before_transaction(writing=transactions.writing):
        pass_step()
        return writing()

    with pytest.MonkeyPatch.context() as patch, connection.execute_wrapper(before_query):
        patch.setattr(transactions, "writing", before_transaction)
        yield results


@pytest.mark.parametrize("call", [*SLOW_CALLS, "append"])
def test_a_call_is_served_or_refused_whenever_its_user_is_erased(root, call):
    make_agent(root)
    for step in count():
        send = caller(query=f"user=ann-{step}")
        send(*tool("edit_working_memory", append=PRIVATE))
        ann = open_agent(user=f"ann-{step}")
        is_locked = files.lock_file(ann.snapshot.location.memory_path).exists  # an erasure would wait
        with interrupted(step, lambda ann=ann: erasure.erase_user(ann), unless=is_locked) as erased:
            answer = send(*CALLS[call])
        if not erased:
            break
        assert answer.status_code in (200, 409), step
        assert "Zqstreet" not in everything_stored(), step
    assert step >= 3


@pytest.mark.parametrize("call", [*SLOW_CALLS, "update"])
def test_no_call_that_is_under_way_brings_a_deleted_agent_back(root, call):
    for step in count():
        make_agent(root, text=PRIVATE)
        send = caller()
        send(*tool("read_working_memory"))
        ada = open_agent()
        with interrupted(step, lambda ada=ada: erasure.delete_agent(ada)) as deleted:
            answer = send(*CALLS[call])
        if not deleted:
            break
        assert answer.status_code in (200, 401, 404, 409), step
        assert list(root.iterdir()) == [], step
        assert not AgentRecord.objects.exists(), step
    assert step >= 3


@pytest.mark.parametrize("step", ["stage", "publish"])
def test_a_write_whose_folder_is_deleted_at_the_last_moment_says_so(root, monkeypatch, step):
    folder = make_agent(root).parent
    send = caller()
    write = getattr(files, step)

    def after_deleting(*arguments):
        shutil.rmtree(folder)
        write(*arguments)

    monkeypatch.setattr(files, step, after_deleting)
    answer = send(*CALLS["append"])
    assert "has just been deleted" in answer.json()["error"]["message"]
    assert not folder.exists()


@pytest.mark.parametrize("call", [*SLOW_CALLS, "append"])
def test_no_call_that_is_under_way_stores_purged_text_or_its_digest(root, call):
    for step in count():
        name, secret = f"agent-{step}", f"zqsecret-{step:03}"
        path = make_agent(root, name, f"- {secret}\n")
        send = caller(name)
        told = send(*tool("edit_working_memory", append="- Likes jam")).json()["output"]["version"]
        is_locked = files.lock_file(path).exists  # a purge would wait
        with interrupted(step, lambda text=secret: purges.purge(owner(), text), unless=is_locked) as done:
            answer = send(*CALLS[call])
        if not done:
            break
        assert answer.status_code == 200, step
        assert done[0].problems == [], step
        stored = everything_stored()
        assert secret not in stored, step
        assert told not in stored, step
    assert step >= 3


def test_a_purge_clears_a_digest_that_was_stored_just_before_its_proof(root, monkeypatch):
    make_agent(root, text=PRIVATE)
    live().read()
    late = [version_of(PRIVATE)]

    def in_files(phrase, search=purge_proof.in_files):
        if late:
            Activity.objects.update(version=late.pop())
        return search(phrase)

    monkeypatch.setattr(purge_proof, "in_files", in_files)
    assert purges.purge(owner(), "Zqstreet").problems == []
    assert version_of(PRIVATE) not in everything_stored()


def test_a_rewrite_during_a_purge_does_not_count_for_that_purge(root, monkeypatch):
    make_agent(root, text=PRIVATE)

    def in_files(phrase):
        purges.compact_files()  # as an erasure does
        monkeypatch.setattr(vacuum, "compact", lambda: False)
        return []

    monkeypatch.setattr(purge_proof, "in_files", in_files)
    assert not purges.purge(owner(), "Zqstreet").compacted


@pytest.mark.postgres
def test_an_erasure_that_loses_a_deadlock_is_tried_again(root):
    make_agent(root)
    live(user="ann").append(PRIVATE)
    ann = open_agent(user="ann")

    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            with connection.cursor() as cursor:
                cursor.execute("SET LOCAL deadlock_timeout = '1min'")  # so that the erasure is the loser
            Activity.objects.update(text="")
            erasing = in_thread(pool, erasure.erase_user, ann)
            eventually(blocks_another)
            AgentRecord.objects.select_for_update().get()
        assert erasure.remains(erasing.result()) == []
    assert not EndUser.objects.exists()


@pytest.mark.postgres
def test_a_save_locks_its_memory_before_its_intent_as_an_erasure_does(root):
    make_agent(root)
    send = caller()
    send(*tool("edit_working_memory", append="- Likes jam"))

    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            MemoryRecord.objects.select_for_update(no_key=True).get()
            saving = in_thread(pool, send, *CALLS["append"])
            eventually(blocks_another)
            assert len(Intent.objects.select_for_update(nowait=True)) == 1
        assert saving.result().json()["output"]["status"] == "saved"


@contextmanager
def calling_all_the_time(senders):
    """Yields the statuses of the answers, once some have come."""
    stop, statuses = threading.Event(), []

    def keep_calling(send):
        for number in count():
            for call in (
                CALLS["turn"],
                CALLS["item"],
                tool("edit_working_memory", append=f"- fact {number}"),
            ):
                if stop.is_set():
                    return
                statuses.append(send(*call).status_code)

    with ThreadPoolExecutor() as pool:
        threads = [in_thread(pool, keep_calling, send) for send in senders]
        try:
            eventually(lambda: len(statuses) > 3 * len(senders))
            yield statuses
        finally:
            stop.set()
    for each in threads:
        each.result()


@pytest.mark.slow
def test_a_user_is_erased_again_and_again_while_they_call(root):
    make_agent(root)
    with calling_all_the_time([caller(query=f"user=ann&session={each}") for each in "abc"]) as statuses:
        for _ in range(8):
            eventually(EndUser.objects.exists)
            assert erasure.erase_user(open_agent(user="ann")).rows
    assert set(statuses) <= {200, 409}


@pytest.mark.slow
def test_an_agent_is_deleted_while_it_is_called(root):
    for _ in range(5):
        make_agent(root)
        with calling_all_the_time([caller(query=each) for each in ("", "session=b", "user=ann")]) as statuses:
            assert erasure.remains(erasure.delete_agent(open_agent())) == []
        assert set(statuses) <= {200, 401, 404, 409}
        assert list(root.iterdir()) == []
        assert not AgentRecord.objects.exists()


@pytest.mark.slow
def test_a_purge_is_complete_while_an_agent_writes(root):
    secrets = [f"zqsecret-{number}" for number in range(5)]
    make_agent(root, text="".join(f"- {each}\n" for each in secrets))
    with calling_all_the_time([caller(query=f"session={each}") for each in "ab"]):
        for each in secrets:
            assert purges.purge(owner(), each).problems == []
    assert "zqsecret" not in everything_stored()
