"""A scratch installation, its server on loopback, and clients for that."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psutil

from memory.core.environment import environment
from memory.core.prompt import vocabulary

PROGRAM = str(Path(sys.executable).with_name("wunderland-memory"))
RELEASE = "e532f80"  # 0.1.0


class Installation:
    def __init__(self, folder, source=None):
        """`source` has another revision of the product, which then runs in place of this one."""
        self.folder, self.root, self.source = folder, folder / "agents", source
        self.root.mkdir(parents=True)
        self.variables = {
            "WUNDERLAND_DATABASE_URL": "",
            "HOME": str(folder),
            "PYTHONDONTWRITEBYTECODE": "",  # an installed package is not compiled at each start
            "TIKTOKEN_CACHE_DIR": str(environment().vocabulary_dir),
            "WUNDERLAND_AGENTS_DIR": str(self.root),
            "WUNDERLAND_DATA_DIR": str(folder / "data"),
            "WUNDERLAND_OFFLINE": "1",
            "WUNDERLAND_RATE_LIMIT": "1000000",
            "WUNDERLAND_TOKEN_BUDGET": "4000",  # a limit of 200 tokens, which a memory of 2 KB is over
        }
        if source:
            self.variables |= {"PYTHONPATH": str(source), "DATABASE_URL": ""}  # release 0.1.0 reads that

    @property
    def env(self):
        return os.environ | self.variables

    def add(self, name, text):
        path = self.root / name / "working-memory.md"
        path.parent.mkdir()
        path.write_text(text)
        return path

    def run(self, *arguments):
        done = subprocess.run([PROGRAM, *arguments], env=self.env, capture_output=True, check=True, text=True)
        return done.stdout.strip()

    def serving(self, workers=1):
        is_plain = self.source or workers > 1
        program = [PROGRAM] if is_plain else [sys.executable, "-m", "benchmarks.site"]
        options = ["--workers", str(workers)] if workers > 1 else []
        return self.started(*program, "serve", "--no-browser", "--port", "0", *options)

    @contextmanager
    def started(self, *command):
        """A server that prints its address."""
        log = self.folder / "serve.log"
        with (
            log.open("w") as errors,
            subprocess.Popen(
                command, env=self.env, stdout=subprocess.PIPE, stderr=errors, text=True
            ) as process,
        ):
            try:
                yield Server(process.stdout.readline().strip(), psutil.Process(process.pid), log)
            finally:
                process.terminate()


@contextmanager
def installation(revision=None):
    """Of this checkout, or of a revision in its git history."""
    if not vocabulary.VOCABULARIES[environment().encoding].installed:
        sys.exit("The benchmarks count tokens exactly. Run `wunderland-memory fetch-vocab` first.")
    with tempfile.TemporaryDirectory(prefix="wunderland-bench-") as scratch:
        folder = Path(scratch).resolve()
        source = folder / "source" if revision else None
        if source:
            source.mkdir()
            archive = subprocess.run(["git", "archive", revision], stdout=subprocess.PIPE, check=True)
            subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
        yield Installation(folder, source)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def let_files_rest():
    """A file that has only just changed is read again at each look, which is not the usual case."""
    time.sleep(2.1)


class Server:
    def __init__(self, link, process, log):
        assert link, log.read_text()
        self.link, self.process, self.log = urlsplit(link), process, log

    def browser(self):
        client = Client(self.link.netloc)
        client.request("GET", f"{self.link.path}?{self.link.query}", expected=302)
        return client

    def program(self, token):
        return Client(self.link.netloc, {"Authorization": f"Bearer {token}"})

    def megabytes(self):
        """Of the first process and its workers. Those for large texts come and go, and are left out."""
        serving = [self.process]
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                serving += [child] * any(
                    each.status == psutil.CONN_LISTEN for each in child.net_connections()
                )
        return sum(each.memory_info().rss for each in serving) / 1e6

    def processor_seconds(self):
        """With those of its workers."""
        return sum(
            sum(each.cpu_times()[:4]) for each in (self.process, *self.process.children(recursive=True))
        )


class Client:
    """One kept-alive connection. It does little of its own, so that the time is the server's."""

    def __init__(self, address, headers=None):
        self.connection = http.client.HTTPConnection(address, timeout=120)
        self.headers, self.cookies, self.used_at = headers or {}, {}, 0

    def request(self, method, path, body=None, headers=None, expected=200):
        if time.monotonic() - self.used_at > 4:  # the server drops an idle connection after five seconds
            self.connection.close()
        cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        self.connection.request(method, path, body, self.headers | cookie | (headers or {}))
        response = self.connection.getresponse()
        text, self.used_at = response.read().decode(), time.monotonic()
        for header in response.headers.get_all("Set-Cookie", ()):
            self.cookies |= {name: morsel.value for name, morsel in SimpleCookie(header).items()}
        allowed = expected if isinstance(expected, tuple) else (expected,)
        assert response.status in allowed, f"{method} {path}: {response.status} {text[:300]}"
        return text

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, **fields):
        """As htmx does."""
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "HX-Request": "true",
            "X-CSRFToken": self.cookies["csrftoken"],
        }
        return self.request("POST", path, urlencode(fields).encode(), headers)

    def tool(self, agent, name, session="", **arguments):
        body = json.dumps({"name": name, "input": arguments}).encode()
        path = f"/api/v1/agents/{agent}/tools?session={session}"
        return json.loads(self.request("POST", path, body, {"Content-Type": "application/json"}))
