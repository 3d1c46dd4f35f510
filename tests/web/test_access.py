import pytest
from django.test import Client

from memory.services import access
from tests.support import make_agent

pytestmark = pytest.mark.django_db


def test_a_page_needs_a_login_and_the_login_page_says_how_to_get_one(client, root):
    make_agent(root)
    response = client.get("/agents/ada/", follow=True)
    assert response.redirect_chain[0][0].startswith("/login/")
    assert "wunderland-memory login-link" in response.text


def test_a_signed_out_htmx_request_gets_a_401_that_says_so(client):
    response = client.post("/agents/ada/preview/", headers={"HX-Request": "true"})
    assert response.status_code == 401
    assert "signed out" in response.text


def test_a_post_needs_the_csrf_token(root):
    path = make_agent(root)
    client = Client(enforce_csrf_checks=True)
    client.force_login(access.owner())
    assert client.post("/agents/ada/", {"content": "- forged\n"}).status_code == 403
    assert path.read_text() == "- base\n"


def test_the_content_security_policy_allows_nothing_inline_and_no_other_host(web):
    policy = web.get("/").headers["Content-Security-Policy"]
    assert {source for directive in policy.split("; ") for source in directive.split()[1:]} == {
        "'self'",
        "'none'",
    }


@pytest.mark.parametrize("agent_id", ["..", "%2e%2e", "..%2foutside", "..%5coutside", "%00", "%ff"])
def test_no_id_reaches_outside_the_roots(web, root, tmp_path, agent_id):
    make_agent(tmp_path, "outside")
    (tmp_path / "working-memory.md").write_text("- outside\n")
    assert web.get(f"/agents/{agent_id}/download/").status_code == 404


def test_an_oversized_request_is_refused_and_changes_nothing(web, root):
    path = make_agent(root)
    response = web.post("/agents/ada/", {"content": "a" * 8_000_000})
    assert path.read_text() == "- base\n"
    assert response.status_code == 413
    assert "1 MiB" in response.text
