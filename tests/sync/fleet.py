"""Machines and their server in one process. Only the socket between them is left out."""

import json
import os
import shutil
from contextlib import contextmanager
from unittest import mock
from urllib.parse import urlencode
from uuid import uuid4

from django.test import Client

from memory.core.errors import Unavailable
from memory.core.server_answers import ServerAnswer
from memory.models import Flag
from memory.services.agents import open_agents
from memory.services.machines import registry
from memory.services.operations import backup, restore_backup
from memory.services.writes import write_path
from memory.sync import server
from memory.sync.folders import Folders
from memory.sync.syncer import Syncer
from tests.reviewing import sign_off
from tests.runtimes import claude_code, snapshot_of
from tests.support import owner

AGENT = "claude-shop"
MAIN = "MEMORY.md"


def texts_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.md")}


class Computer:
    """It has one agent of Claude Code, whose folder is `folder`."""

    def __init__(self, tmp_path, name, files):
        self.name = name
        self.home = tmp_path / name
        self.folder = claude_code(self.home, files)
        self.loses_answer = False  # of its next exchange
        self.said = []
        self.get_a_token()
        self._own = {
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "WUNDERLAND_AGENTS_DIR": str(self.home / "agents"),
            "WUNDERLAND_DATA_DIR": str(self.home / "data"),
        }
        self._servers = {name: os.environ[name] for name in self._own}
        (self.home / "data").mkdir()
        with mock.patch.dict(os.environ, self._own):
            snapshot_of(self.folder)

    @property
    def texts(self):
        return texts_in(self.folder)

    @property
    def ledgers(self):
        return self.home / "data/sync"

    def get_a_token(self):
        self.use_token(registry.add(owner(), self.name))

    def use_token(self, token):
        self.token = token
        self._client = Client(headers={"Authorization": f"Bearer {token}"})

    def write(self, text, name=MAIN):
        (self.folder / name).write_text(text)

    def rename(self, old, new):
        (self.folder / new).parent.mkdir(exist_ok=True)
        (self.folder / old).rename(self.folder / new)

    def forget(self):
        shutil.rmtree(self.ledgers, ignore_errors=True)

    def sync(self, joining="", *, may_fail=False):
        """Returns what it printed."""
        self.said = []
        with self._connected() as connection:
            problems = Syncer(connection, [AGENT], joining, self).once()
        assert may_fail or not problems
        return "\n".join(self.said)

    @contextmanager
    def syncer(self, *names, under=()):
        """As `sync` with these arguments starts it."""
        self.said = []
        with self._connected() as connection:
            yield Syncer(connection, names, "", self, Folders(under) if under else None)

    def sync_all(self, *names, under=()):
        with self.syncer(*names, under=under) as syncer:
            assert syncer.once() == []
        return "\n".join(self.said)

    @contextmanager
    def _connected(self):
        with (
            mock.patch.dict(os.environ, self._own),
            mock.patch.object(server, "KeptConnection", return_value=self),
        ):
            yield server.SyncServer(self.url, "")

    # What follows stands in for the connection and for the terminal.
    url = "http://localhost"

    def request(self, path, body, query):
        with mock.patch.dict(os.environ, self._servers):
            address = f"/api/v1/{path}?{urlencode(query)}"
            response = self._client.generic(
                "POST" if body else "GET", address, body or b"", "application/json"
            )
        if self.loses_answer and body and "content" in json.loads(body):
            self.loses_answer = False
            raise Unavailable("The connection was cut.")
        return ServerAnswer(response.status_code, response.content)

    def say(self, message):
        self.said.append(message)

    def introduce(self, state, agents):
        pass


class Dashboard:
    """The server's copy of that machine's agent."""

    def __init__(self, computer):
        self.id = f"{AGENT}@{computer.name}"
        self._scratch = computer.home.parent

    def open(self, name=MAIN):
        return open_agents.open_agent(self.id, owner(), name)

    @property
    def texts(self):
        return texts_in(self.open().snapshot.location.folder)

    @property
    def flagged(self):
        flags = Flag.objects.filter(memory__agent=self.open().record)
        return sorted(flag.finding.kind for flag in flags)

    @property
    def waiting(self):
        return [memory.name for memory in open_agents.memories_of(self.open()) if memory.waiting_since]

    def write(self, text, name=MAIN):
        write_path.save(self.open(name), text)

    def sign_off(self):
        for name in self.waiting:
            agent = self.open(name)
            sign_off(agent, agent.memory.head.number)

    def back_up(self):
        path = self._scratch / f"{uuid4().hex}.zip"
        backup.back_up(path)
        return path

    def restore(self, path):
        restore_backup.restore(path, lambda sentence: None, force=True)


def synced(tmp_path, files, name="laptop"):
    laptop = Computer(tmp_path, name, files)
    laptop.sync()
    return laptop, Dashboard(laptop)


def joined(tmp_path, dashboard, name="desktop"):
    desktop = Computer(tmp_path, name, {})
    desktop.sync(dashboard.id)
    return desktop
