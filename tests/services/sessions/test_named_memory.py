"""Agents get their memory and their prompt from a database that is failing."""

import errno
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from django.db import DatabaseError, OperationalError, connection
from django.test import Client

from memory.core.store import unrecorded
from memory.models import AgentRecord, Role
from memory.services.accounts import access_tokens
from memory.services.agents import open_agents
from memory.services.writes import write_path
from tests.support import bullets, make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db(transaction=True)

LONG = bullets(60)
READ = {"name": "read_working_memory"}


def refusing(is_refused, error):
    def wrapper(execute, sql, *arguments):
        if is_refused(sql):
            raise error
        return execute(sql, *arguments)

    return connection.execute_wrapper(wrapper)


def full():
    error = OperationalError("database or disk is full")
    return refusing(lambda sql: sql.startswith(("INSERT", "UPDATE", "DELETE")), error)


def damaged():
    """All but the tables that check a token."""
    error = DatabaseError("database disk image is malformed")
    return refusing(lambda sql: "memory_" in sql and "token_hash" not in sql, error)


@contextmanager
def busy():
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


FAULTS = [full, damaged, pytest.param(busy, marks=pytest.mark.sqlite)]


class Api:
    def __init__(self, token, agent="ada"):
        self.client = Client(headers={"Authorization": f"Bearer {token}"})
        self.base = f"/api/v1/agents/{agent}"

    def get(self, path):
        return self.client.get(f"{self.base}/{path}")

    def post(self, path, body):
        return self.client.post(f"{self.base}/{path}", body, content_type="application/json")

    def update(self, content, query="", **more):
        call = {"name": "update_working_memory", "input": {"content": content, **more}}
        return self.post(f"tools{query}", call).json()


@pytest.fixture
def path(root):
    return make_agent(root, text=LONG)


@pytest.fixture
def api(path):
    return Api(access_tokens.create(open_agent()))


@pytest.mark.sqlite
def test_a_turn_waits_for_a_busy_database_only_once(api):
    api.post("tools", {"name": "store_item", "input": {"content": "something to tick"}})
    waits = []

    def noting_waits(execute, sql, *arguments):
        if sql.startswith("BEGIN"):
            waits.extend(connection.connection.execute("PRAGMA busy_timeout").fetchone())
        return execute(sql, *arguments)

    with busy(), connection.execute_wrapper(noting_waits):
        assert bullets(1) in api.post("turn", {"message": ""}).json()["text"]
    first, *later = waits
    assert first == 2000
    assert set(later) == {50}


@pytest.mark.parametrize("fault", FAULTS)
def test_every_read_is_answered_and_the_next_update_removes_nothing(api, path, fault):
    api.post("tools", READ)
    path.write_text(f"- new on disk\n{LONG}")
    with fault():
        assert api.get("memory").json()["content"] == path.read_text()
        assert api.post("tools", READ).json()["output"]["content"] == path.read_text()
        assert "- new on disk" in api.post("turn", {"message": ""}).json()["text"]
        command = api.post("command", {"command": "turn", "from_hook": True}).json()
        assert "- new on disk" in command["output"]["prompt"]["text"]
        shown = api.get("prompt").json()["persistent"]
    assert shown["truncated"]

    sent = f"- new on disk\n{bullets(5)}- learned\n"
    assert api.update(sent)["error"]["content"] == f"- new on disk\n{LONG}"
    assert path.read_text() == f"- new on disk\n{LONG}"

    api.update(sent)
    assert path.read_text() == sent


def test_the_version_of_an_unrecorded_search_does_not_count_as_read(api, path):
    api.post("tools", {"name": "buffer_status"})
    with full():
        found = api.post("tools", READ | {"input": {"query": "7"}}).json()["output"]
    assert found["content"] != LONG
    assert api.update(found["content"], base_version=found["version"])["error"]["code"] == "conflict"
    assert path.read_text() == LONG


def test_a_turn_from_the_files_recalls_what_the_earlier_messages_are_about(api, path):
    fact = "- The dentist is Dr Okafor"
    path.write_text(f"{bullets(200)}{fact}\n")
    with damaged():
        alone = api.post("turn", {"message": "and then?"}).json()
        in_context = api.post("turn", {"message": "and then?", "earlier": ["Who is my dentist?"]}).json()
    assert fact not in alone["text"]
    assert fact in in_context["text"]


@pytest.mark.parametrize("has_room", [True, False])
def test_an_earlier_read_is_no_base_after_an_unrecorded_prompt(api, path, monkeypatch, has_room):
    unrecorded.prepare()
    api.post("tools?session=new", READ)
    touch = Path.touch

    def on_a_full_disk(file):
        if not (has_room or file.exists()):
            raise OSError(errno.ENOSPC, "No space left on device")
        touch(file)

    monkeypatch.setattr(Path, "touch", on_a_full_disk)
    with full():
        assert api.get("prompt?session=new").json()["persistent"]["truncated"]
    api.update(f"{bullets(5)}- learned\n", "?session=new")
    assert path.read_text() == LONG


def test_a_user_gets_their_own_memory_and_buffer_and_no_other_users(api, path):
    for user in ("ann", "bob"):
        write_path.save(open_agents.open_agent("ada", owner(), user=user), f"- about {user}\n- and more\n")
        api.post(f"tools?user={user}", {"name": "store_item", "input": {"content": f"thought of {user}"}})
    ann = Api(access_tokens.create(open_agents.open_agent("ada", owner(), user="ann")))
    with full():
        prompt = ann.post("turn", {"message": ""}).json()["text"]
    assert "- about ann" in prompt
    assert "thought of ann" in prompt
    assert "bob" not in prompt
    with damaged():
        assert ann.get("memory").json()["content"] == "- about ann\n- and more\n"
        assert ann.get("memory?user=bob").status_code == 503
        assert api.get("memory?user=bob").json()["content"].startswith("- about bob")
    assert ann.update("- about ann\n")["error"]["code"] == "conflict"


def test_nobody_gets_a_memory_that_they_may_not_see(api, root):
    other = make_agent(root, "bob")
    open_agent("bob")
    viewer = teammate(role=Role.VIEWER, agent=AgentRecord.objects.get(folder="ada"))
    personal = access_tokens.create_personal(viewer)
    agents_own = access_tokens.create(open_agent())
    other.write_text("- private\n")
    with full():
        assert Api(personal).get("memory").json()["content"] == LONG
        for token in (personal, agents_own):
            assert Api(token, "bob").get("memory").status_code in (404, 503)
    with refusing(lambda sql: "memory_" in sql, DatabaseError("database disk image is malformed")):
        unchecked = api.get("memory")
    assert unchecked.status_code == 503
    assert unchecked["Retry-After"]
