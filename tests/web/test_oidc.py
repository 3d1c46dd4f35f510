"""Signing in through a real OpenID Connect provider on loopback."""

import os
import socket
import subprocess
import sys
from datetime import timedelta
from html import unescape
from re import search
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest
from django.contrib.auth.models import Group
from django.test import Client
from django.utils import timezone

from memory.core.errors import Conflict, InvalidInput
from memory.models import Identity, Role, User
from memory.services.access import Actor
from memory.services.accounts import access_tokens, grants, people, provided_groups, roles
from memory.services.operations import sign_on_settings
from tests.support import make_agent, owner, run_failing, signed_in, teammate

PROVIDER = """
from oidc_provider_mock import run_server_in_thread
with run_server_in_thread(require_nonce=True) as server:
    print(server.server_port, flush=True)
    open(0).read()
"""


@pytest.fixture(scope="module")
def provider():
    """In a process of its own, since it must be told to do without TLS, and our side must not."""
    with subprocess.Popen(
        [sys.executable, "-c", PROVIDER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"AUTHLIB_INSECURE_TRANSPORT": "1"},
    ) as process:
        port = int(process.stdout.readline())
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            yield client


@pytest.fixture(autouse=True)
def configured(provider, settings, db, root):
    settings.OIDC_ISSUER = str(provider.base_url).rstrip("/")
    settings.OIDC_CLIENT_ID = "memory"
    settings.OIDC_CLIENT_SECRET = "shared"
    make_agent(root)
    grants.give(owner(), Group.objects.create(name="readers"), Role.VIEWER)


@pytest.fixture
def visit(provider):
    """Go to the provider as that subject, and return the address to which it sends the browser back."""

    def visit(client, subject="s1", start="/login/oidc/", asking=None, **claims):
        provider.put(f"/users/{subject}", json={"preferred_username": "mate"} | claims).raise_for_status()
        address, _, query = client.get(start)["Location"].partition("?")
        query = urlencode(dict(parse_qsl(query)) | (asking or {}))
        consent = provider.post(f"{address}?{query}", data={"sub": subject})
        assert consent.is_redirect, consent.text
        back = urlsplit(consent.headers["Location"])
        return f"{back.path}?{back.query}"

    return visit


@pytest.fixture
def sign_in(visit):
    def sign_in(subject="s1", **claims):
        client = Client()
        response = client.get(visit(client, subject, **claims))
        assert response.status_code == 302, response.text
        return client

    return sign_in


def name_of(client):
    return client.get("/login/").wsgi_request.user.get_username()


def sees_ada(client):
    return client.get("/agents/ada/").status_code == 200


def groups_of(name="mate"):
    return sorted(User.objects.get(username=name).groups.values_list("name", flat=True))


def link_on(client, page):
    return unescape(search(r'href="(/login/oidc/[^"]*)"', client.get(page, follow=True).text)[1])


def test_the_sign_in_page_leads_through_the_provider_to_the_page_that_was_wanted(client, visit):
    start = link_on(client, "/agents/ada/history/")
    assert "code_challenge_method=S256" in client.get(start)["Location"]
    assert client.get(visit(client, start=start, groups=["Readers"]))["Location"] == "/agents/ada/history/"
    assert name_of(client) == "mate"
    assert sees_ada(client)
    assert client.session.get_expiry_age() == pytest.approx(8 * 3600, abs=60)


def test_it_never_leads_on_to_another_site(client, visit):
    assert client.get(visit(client, start="/login/oidc/?next=//elsewhere.invalid/"))["Location"] == "/"


def test_an_account_goes_by_issuer_and_subject_and_never_by_name(sign_in):
    teammate("Mate", Role.ADMIN)
    assert name_of(sign_in("s1")) == "mate-2"
    assert name_of(sign_in("s1", preferred_username="renamed")) == "mate-2"
    assert name_of(sign_in("s2", preferred_username="owner")) == "owner-2"
    assert name_of(sign_in("s3", preferred_username="<b>Zoë Q</b>")) == "b-Zoë-Q-b"
    Identity.objects.update(issuer="https://former.invalid")
    newcomer = sign_in("s1")
    assert name_of(newcomer) == "mate-3"
    assert not sees_ada(newcomer)


def test_leaving_a_group_there_takes_the_role_from_every_login_and_token(sign_in):
    earlier = sign_in(groups=["readers", "sales"])
    user = User.objects.get(username="mate")
    secret = access_tokens.create_personal(Actor.person(user, "browser"))
    script = Client(headers={"Authorization": f"Bearer {secret}"})
    roles.set_groups(owner(), user.pk, ["readers", "sales", "given here"])
    assert script.get("/api/v1/agents/ada/memory").status_code == 200
    sign_in(groups="sales")
    assert groups_of() == ["given here", "sales"]
    assert not sees_ada(earlier)
    assert script.get("/api/v1/agents/ada/memory").status_code == 404
    sign_in()
    assert groups_of() == ["given here"]


def test_groups_lapse_for_someone_who_stops_signing_in(sign_in):
    sign_in(groups=["readers"])
    for days, kept in ((6, ["readers"]), (8, [])):
        User.objects.filter(username="mate").update(groups_confirmed_at=timezone.now() - timedelta(days=days))
        provided_groups.drop_unconfirmed()
        assert groups_of() == kept
    assert sees_ada(sign_in(groups=["readers"]))


def test_with_a_map_only_the_groups_in_it_count(sign_in, settings):
    settings.OIDC_GROUPS_CLAIM = "roles"
    settings.GROUP_MAP = "cn=eng,dc=acme=readers; cn=eng,dc=acme=staff; ops=admins"
    sign_in(roles=["cn=eng,dc=acme", "admins", "OPS"], groups=["ops"])
    assert groups_of() == ["readers", "staff"]


def test_a_group_that_cannot_be_named_here_is_left_out(sign_in):
    sign_in(groups=["a,readers", "x" * 151, "nul\0", "", 7, {"name": "readers"}, "fine"])
    assert groups_of() == ["fine"]


def test_an_admin_is_told_that_a_provided_group_would_come_back(sign_in):
    sign_in(groups=["readers"])
    with pytest.raises(Conflict, match="at the provider"):
        roles.set_groups(owner(), User.objects.get(username="mate").pk, [])
    assert groups_of() == ["readers"]


def test_a_deactivated_person_is_refused(sign_in, visit, client):
    sign_in()
    roles.set_active(owner(), User.objects.get(username="mate").pk, False)
    assert "deactivated" in client.get(visit(client)).text
    assert name_of(client) == ""


def test_no_password_gets_round_the_provider(sign_in):
    client = sign_in()
    user = User.objects.get(username="mate")
    password = dict.fromkeys(["new_password1", "new_password2"], "tulip-88-garden")
    assert client.post("/account/", password).status_code == 409
    with pytest.raises(Conflict, match="through the provider"):
        people.reset_link(owner(), user.pk)
    user.set_password("tulip-88-garden")  # as while the provider's settings were off
    user.save()
    with pytest.raises(InvalidInput):
        people.check_password("mate", "tulip-88-garden", "127.0.0.1")


def test_someone_with_an_account_links_it_even_after_trying_the_provider_first(sign_in, visit):
    mate = teammate("mate", Role.EDITOR)
    assert name_of(sign_in(groups=["sales"])) == "mate-2"
    client, other_login = signed_in(mate), signed_in(mate)
    start = link_on(client, "/account/")
    assert other_login.get(start).status_code == 403
    assert client.get(visit(client, start=start, groups=["sales"]))["Location"] == "/account/"
    assert name_of(client) == "mate"
    assert name_of(other_login) == ""
    assert name_of(sign_in(groups=["sales"])) == "mate"
    assert groups_of("mate-2") == []


def test_an_answer_works_once_and_only_in_the_browser_that_asked(client, visit):
    answer = visit(client)
    assert "another browser" in Client().get(answer).text
    assert client.get(answer).status_code == 302
    assert client.get(answer).status_code == 403


def test_an_id_token_for_another_sign_in_is_refused(client, visit):
    refused = client.get(visit(client, asking={"nonce": "of-another-sign-in"}))
    assert refused.status_code == 403
    assert name_of(client) == ""
    assert not Identity.objects.exists()


def test_a_refusal_by_the_provider_is_shown(client, provider):
    back = provider.post(client.get("/login/oidc/")["Location"], data={"action": "deny"}).headers["Location"]
    refused = client.get(back)
    assert refused.status_code == 403
    assert "access_denied" in refused.text
    assert "Call us" not in client.get("/login/oidc/callback/?error=Call us").text


def test_a_provider_that_names_another_issuer_is_refused(client, settings):
    settings.OIDC_ISSUER += "/"
    assert "to exactly that" in client.get("/login/oidc/").text


def test_a_provider_that_is_down_leaves_the_password_form(client, settings):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings.OIDC_ISSUER = f"http://127.0.0.1:{closed.getsockname()[1]}"
        page = client.get("/login/oidc/")
    assert page.status_code == 503
    assert "did not answer" in page.text
    assert 'name="password"' in page.text


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("OIDC_CLIENT_SECRET", "", "all three"),
        ("OIDC_ISSUER", "http://provider.invalid", "https://"),
        ("PROXY_USER_HEADER", "X-Remote-User", "get round"),
        ("PROXY_GROUPS_HEADER", "X-Remote-Groups", "Set that too"),
        ("GROUP_MAP", "readers", "THEIRS=OURS"),
        ("GROUP_DAYS", 0, "from 1"),
        ("OIDC_LOGIN_HOURS", 1000, "no longer than"),
    ],
)
def test_wrong_settings_are_refused_with_the_fix(settings, name, value, fix):
    sign_on_settings.check()
    setattr(settings, name, value)
    with pytest.raises(InvalidInput, match=fix):
        sign_on_settings.check()


def test_without_the_extra_the_server_says_how_to_install_it(data, tmp_path, settings):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['authlib'] = None\n")
    names = ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET")
    variables = {f"WUNDERLAND_{name}": getattr(settings, name) for name in names}
    refused = run_failing("serve", "--port", "0", env=os.environ | variables | {"PYTHONPATH": str(tmp_path)})
    assert '".[oidc]"' in refused.stderr


def test_without_the_settings_nothing_of_it_is_shown_or_imported(client, settings):
    settings.OIDC_ISSUER = ""
    assert "oidc" not in client.get("/login/").text
    assert client.get("/login/oidc/").status_code == 404
    program = (
        "import sys, django; django.setup(); import wunderland_site.asgi, wunderland_site.urls;"
        "print([name for name in ('authlib', 'joserfc', 'memory.web.views.provider') if name in sys.modules])"
    )
    variables = os.environ | {"DJANGO_SETTINGS_MODULE": "wunderland_site.settings"}
    done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)
    assert done.stdout.strip() == "['memory.web.views.provider']", done.stderr
