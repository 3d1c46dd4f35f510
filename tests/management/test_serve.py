"""The real server. CI runs these against the installed wheel as well."""

import re
import socket
from contextlib import ExitStack, suppress
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from tests.support import run, run_failing


class Visitor:
    def __init__(self):
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def get(self, url, **headers):
        try:
            response = self.opener.open(Request(url, headers=headers), timeout=20)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()


def test_the_demo_serves_its_pages_and_every_file_that_they_load(serve, root, data):
    server = serve("--demo")
    visitor = Visitor()
    assert "example-japanese" in visitor.get(server.link)[1]
    _, page = visitor.get(f"{server.url}/agents/example-over-budget/")
    assets = re.findall(r'<(?:script|link|img)[^>]+(?:src|href)="([^"]+)"', page)
    assert len(assets) > 8
    assert {visitor.get(server.url + asset)[0] for asset in assets} == {200}
    assert list(root.iterdir()) == []
    assert (data / "demo-agents/example-japanese").is_dir()


def test_the_printed_link_works_for_as_long_as_its_process_runs(serve):
    first = serve()
    assert first.url.startswith("http://127.0.0.1:")
    assert "login-link" in Visitor().get(first.url)[1]
    for _ in range(2):
        assert "Sign out" in Visitor().get(first.link)[1]
    first.stop()
    second = serve()
    assert Visitor().get(first.link.replace(first.url, second.url))[0] == 403
    assert first.link.partition("=")[2] not in first.log.read_text() + second.log.read_text()


def test_login_link_points_at_the_running_server_and_works_once(serve):
    server = serve()
    link = run("login-link").stdout.strip()
    assert link.startswith(server.url)
    assert Visitor().get(link)[0] == 200
    assert Visitor().get(link)[0] == 403


def test_another_host_name_is_refused(serve):
    server = serve()
    assert Visitor().get(f"{server.url}/healthz")[0] == 200
    assert Visitor().get(f"{server.url}/healthz", Host="elsewhere.invalid")[0] == 400


def test_a_busy_default_port_is_skipped_but_a_busy_chosen_port_is_an_error(serve):
    with ExitStack() as stack:
        with suppress(OSError):  # something else has the port, which serves as well
            stack.enter_context(socket.create_server(("127.0.0.1", 8000)))
        port = serve(port=()).url.rpartition(":")[2]
    assert port != "8000"
    assert "Choose another" in run_failing("serve", "--port", port).stderr
