import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memory.core.errors import InvalidInput, Unavailable
from memory.core.prompt import vocabulary
from memory.core.prompt.counter import counter_for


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
    # Asked directly, the server answers /missing with a 404. As a proxy it is sent the whole URL, and
    # answers with the wrong file. So a wrong hash shows that the request went through the proxy.
    with pytest.raises(InvalidInput, match="SHA-256"):
        vocabulary.download(f"{host}/missing")


@pytest.mark.parametrize(
    ("path", "error", "cause"),
    [
        ("wrong", InvalidInput, "SHA-256"),
        ("missing", Unavailable, "Not Found"),
        ("stalls", Unavailable, "timed out"),
    ],
)
def test_a_failed_download_says_why_and_installs_nothing(host, path, error, cause):
    with pytest.raises(error, match=cause):
        vocabulary.download(f"{host}/{path}", seconds=1)
    assert counter_for().estimated


def test_nothing_is_downloaded_when_offline(host, monkeypatch):
    monkeypatch.setenv("WUNDERLAND_OFFLINE", "1")
    with pytest.raises(Unavailable, match="WUNDERLAND_OFFLINE"):
        vocabulary.download(f"{host}/good")
