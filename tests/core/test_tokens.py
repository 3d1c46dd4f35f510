import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memory.core.errors import InvalidInput, Unavailable
from memory.core.prompt import vocabulary
from memory.core.prompt.counter import counter_for, estimate
from memory.services.operations.example_agents import EXAMPLES

SAMPLES = [
    *(example.versions[-1] for example in EXAMPLES),
    "Встреча проходит каждый вторник после обеда",
    "Η συνάντηση γίνεται κάθε Τρίτη το απόγευμα",
    "Spotkanie odbywa się w każdy wtorek po południu",
    "बैठक हर मंगलवार दोपहर को होती है",
    "회의는 매주 화요일 오후에 열립니다",
    "يعقد الاجتماع كل يوم ثلاثاء بعد الظهر",
    "commit 3f2a9c1be07d4c55a1e8b6d90f47c2ab19e3d560 🎉🚀",
]


@pytest.fixture
def host(vocabulary_file, no_vocabulary, monkeypatch):
    """A server on loopback that has the vocabulary, a wrong file, and one that never finishes."""
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/missing":
                return self.send_error(404)
            self.send_response(200)
            self.end_headers()
            if self.path == "/stalls":
                return released.wait()
            return self.wfile.write(
                vocabulary_file.read_bytes() if self.path.endswith("/good") else b"a login page"
            )

        def log_message(self, *_):
            pass

    monkeypatch.delenv("WUNDERLAND_OFFLINE")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        released.set()
        server.shutdown()


@pytest.mark.parametrize("text", SAMPLES, ids=range(len(SAMPLES)))
def test_the_estimate_errs_high_but_not_wildly(text, counter):
    assert counter.count(text) <= estimate(text) <= 2 * counter.count(text)


def test_a_special_token_is_plain_text(counter):
    assert counter.count("<|endoftext|>") > 1


def test_a_million_spaces_are_counted(counter):
    assert counter.count(" " * 1_000_000 + "x") > 1000


def test_the_model_chooses_the_encoding(monkeypatch):
    monkeypatch.setenv("WUNDERLAND_ENCODING", "o200k_base")
    assert counter_for("gpt-4").name == "cl100k_base"
    assert counter_for("gpt-4o").name == "estimate"  # the tests have no o200k_base
    assert (counter_for("gpt-4").foreign_model, counter_for("llama3").foreign_model) == ("", "llama3")


def test_a_damaged_vocabulary_is_not_used(no_vocabulary):
    path = vocabulary.VOCABULARIES["cl100k_base"].path
    path.parent.mkdir()
    path.write_bytes(b"half a download")
    assert counter_for().estimated


def test_a_download_makes_counts_exact_without_a_restart(host):
    assert counter_for().estimated
    vocabulary.download(f"{host}/good")
    assert counter_for().name == "cl100k_base"


def test_a_download_goes_through_the_users_proxy(host, monkeypatch):
    monkeypatch.setenv("http_proxy", host)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    # The address is the same server's, and only a proxy is sent it whole.
    with pytest.raises(InvalidInput, match="SHA-256"):
        vocabulary.download(f"{host}/missing")


@pytest.mark.parametrize(
    ("path", "cause"), [("wrong", "SHA-256"), ("missing", "Not Found"), ("stalls", "timed out")]
)
def test_a_failed_download_says_why_and_installs_nothing(host, path, cause):
    with pytest.raises((InvalidInput, Unavailable), match=cause):
        vocabulary.download(f"{host}/{path}", seconds=1)
    assert counter_for().estimated


def test_nothing_is_downloaded_when_offline(host, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_OFFLINE", "1")
    with pytest.raises(Unavailable, match="WUNDERLAND_OFFLINE"):
        vocabulary.download(f"{host}/good")
