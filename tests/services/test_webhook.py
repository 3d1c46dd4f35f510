import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone

from memory.models import Notification
from memory.services import webhook
from memory.services.writes import writing
from tests.support import eventually, make_agent, open_agent, run

SECRET_LINE = "- Password: tulip-88-garden\n"


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.answers.pop(0) if server.answers else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got = []
        server.answers = []
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_risky_change_is_announced_later_signed_and_retried(root, db, receiver, settings):
    settings.WEBHOOK_URL = receiver.url
    settings.WEBHOOK_SECRET = "shared"
    make_agent(root)
    writing.save(open_agent(), "- harmless\n")
    writing.save(open_agent(), SECRET_LINE)
    assert receiver.got == []
    receiver.answers.append(500)
    webhook.deliver_due()
    webhook.deliver_due()
    assert len(receiver.got) == 1
    Notification.objects.update(due_at=timezone.now())
    webhook.deliver_due()

    headers, body = receiver.got[1]
    signed = hmac.new(b"shared", headers["X-Wunderland-Timestamp"].encode() + b"." + body, hashlib.sha256)
    assert headers["X-Wunderland-Signature"] == f"sha256={signed.hexdigest()}"
    assert json.loads(body)["text"] == "A change to ada by owner was flagged: secret."
    assert b"tulip" not in body
    assert Notification.objects.count() == 0


def test_the_server_announces_a_write_that_was_held_before_it_started(root, serve, receiver, monkeypatch):
    make_agent(root, text=SECRET_LINE)
    run("policy", "ada", "review")
    assert "Pending" in run("write", "ada", stdin="- new\n").stderr
    monkeypatch.setenv("WUNDERLAND_WEBHOOK_URL", receiver.url)
    monkeypatch.setenv("WUNDERLAND_WEBHOOK_SECRET", "shared")
    serve()
    assert json.loads(eventually(lambda: receiver.got)[0][1])["event"] == "held"
