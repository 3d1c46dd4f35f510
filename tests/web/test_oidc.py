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
from memory.core.store import mirrors
from memory.models import AuditEntry, Identity, Role, User
from memory.services.access import Actor
from memory.services.accounts import access_tokens, grants, people, roles, sso_groups, sso_settings
from memory.services.machines import registry
from tests.clock import days_later
from tests.support import make_agent, owner, run_failing, signed_in, teammate

SECRET = "a+b c/%41:é"
# The mock takes any secret, and cannot fail. This reads Basic as RFC 6749 §2.3.1 says, and the claim
# `user_info` has what only the user info says, or the status with which that fails.
PROVIDER = """
import sys, threading
from urllib.parse import unquote_plus
import flask, oidc_provider_mock, werkzeug.serving

app = oidc_provider_mock.app(require_nonce=True)
user_info = {}

@app.before_request
def check():
    request = flask.request
    if request.method == "PUT":
        user_info["next"] = request.json.pop("user_info", {})
    if request.path.endswith("/token") and unquote_plus(request.authorization.password) != sys.argv[1]:
        return {"error": "invalid_client"}, 401

@app.after_request
def change(response):
    if flask.request.path != "/userinfo":
        return response
    wanted = user_info["next"]
    return flask.Response(status=wanted) if isinstance(wanted, int) else flask.jsonify(response.json | wanted)

server = werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
open(0).read()
"""


@pytest.fixture(scope="module")
def provider():
    """In a process of its own, since it must be told to do without TLS, and our side must not."""
    with subprocess.Popen(
        [sys.executable, "-c", PROVIDER, SECRET],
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
    settings.OIDC_CLIENT_SECRET = SECRET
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
        sso_groups.drop_unconfirmed()
        assert groups_of() == kept
    assert sees_ada(sign_in(groups=["readers"]))


def holding(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


@pytest.fixture
def with_a_direct_role(sign_in):
    """The login of someone who has it, a script with their token, and their machine."""
    login = sign_in(groups=["staff"])
    mate = Actor.person(User.objects.get(username="mate"), "browser")
    grants.give(owner(), mate.user, Role.VIEWER)
    return login, holding(access_tokens.create_personal(mate)), holding(registry.add(mate, "laptop"))


def test_the_tokens_of_someone_with_a_direct_role_are_suspended_until_they_sign_in_again(
    with_a_direct_role, sign_in
):
    _, script, laptop = with_a_direct_role
    with days_later(6):
        assert script.get("/api/v1/agents/ada/memory").status_code == 200
    with days_later(8):
        refused = script.get("/api/v1/agents/ada/memory")
        assert refused.status_code == 401
        assert "suspended until mate signs in" in refused.text
        assert laptop.get("/api/v1/sync").status_code == 401
        sign_in()
        assert script.get("/api/v1/agents/ada/memory").status_code == 200
        assert laptop.get("/api/v1/sync", {"protocol": mirrors.PROTOCOL}).status_code == 200


def test_someone_who_is_no_longer_allowed_is_suspended_as_soon_as_the_provider_says_so(
    with_a_direct_role, sign_in, visit, client, settings
):
    login, script, _ = with_a_direct_role
    settings.OIDC_ALLOWED_GROUPS = ["staff"]
    assert client.get(visit(client, groups=["alumni"])).status_code == 403
    assert groups_of() == []
    assert not sees_ada(login)
    assert script.get("/api/v1/agents/ada/memory").status_code == 401
    sign_in(groups=["staff"])
    assert script.get("/api/v1/agents/ada/memory").status_code == 200


AT_WORK = {"email": "mate@Example.com", "email_verified": True}


@pytest.mark.parametrize(
    "claims",
    [
        AT_WORK | {"groups": ["Staff"]},
        AT_WORK | {"groups": ["cn=eng,dc=acme"], "email_verified": "true"},
        {"user_info": AT_WORK | {"groups": ["staff"]}},
        {"groups": ["staff"], "user_info": AT_WORK},
        AT_WORK | {"groups": ["staff"], "user_info": 500},
    ],
)
def test_someone_at_an_allowed_domain_and_in_an_allowed_group_signs_in(sign_in, settings, claims):
    settings.OIDC_ALLOWED_DOMAINS = ["example.org", "example.com"]
    settings.OIDC_ALLOWED_GROUPS = ["staff"]
    settings.GROUP_MAP = "cn=eng,dc=acme=staff"
    assert name_of(sign_in(**claims)) == "mate"


@pytest.mark.parametrize(
    ("claims", "status", "cause"),
    [
        (AT_WORK | {"email": "mate@notexample.com"}, 403, "notexample.com"),
        (AT_WORK | {"email": "mate@eu.example.com"}, 403, "eu.example.com"),
        (AT_WORK | {"email": "example.com"}, 403, "did not confirm your account"),
        (AT_WORK | {"email_verified": False}, 403, "did not confirm your account"),
        (AT_WORK | {"email_verified": "false"}, 403, "did not confirm your account"),
        ({"email": "mate@example.com"}, 403, "did not confirm your account"),
        ({"email": "mate@example.com", "user_info": AT_WORK | {"email": "mate@home.test"}}, 403, "home.test"),
        (AT_WORK | {"groups": ["sales"]}, 403, "ALLOWED_GROUPS"),
        (AT_WORK, 403, "ALLOWED_GROUPS"),
        (AT_WORK | {"user_info": 500}, 503, "did not answer when asked"),
        ({"groups": ["staff"], "user_info": 500}, 503, "did not answer when asked"),
    ],
)
def test_anyone_else_is_refused_and_gets_no_account(client, visit, settings, claims, status, cause):
    settings.OIDC_ALLOWED_DOMAINS = ["example.com"]
    settings.OIDC_ALLOWED_GROUPS = ["staff"]
    refused = client.get(visit(client, **claims))
    assert refused.status_code == status
    assert cause in refused.text
    assert [user.username for user in User.objects.all()] == ["owner"]
    assert [group.name for group in Group.objects.all()] == ["readers"]
    assert AuditEntry.objects.filter(action="refusal").exists() == (status == 403)


def test_an_account_is_not_linked_to_someone_who_is_not_allowed(visit, settings):
    settings.OIDC_ALLOWED_GROUPS = ["staff"]
    client = signed_in(teammate())
    assert client.get(visit(client, start=link_on(client, "/account/"))).status_code == 403
    assert not Identity.objects.exists()
    assert sees_ada(client)


@pytest.mark.parametrize(("verified", "status"), [(True, 302), (False, 403)])
def test_an_address_stands_for_a_group_only_if_it_is_verified(client, visit, settings, verified, status):
    settings.OIDC_GROUPS_CLAIM = "email"
    settings.OIDC_ALLOWED_GROUPS = ["mate@example.com"]
    assert client.get(visit(client, **AT_WORK | {"email_verified": verified})).status_code == status


def test_groups_that_entra_leaves_out_are_kept_and_the_refusal_names_the_fix(sign_in, visit, client):
    sign_in(groups=["readers"])
    refused = client.get(visit(client, _claim_names={"groups": "src1"}))
    assert refused.status_code == 403
    assert "Groups assigned to the application" in refused.text
    assert groups_of() == ["readers"]


def test_a_client_secret_is_form_encoded(sign_in, visit, client, settings):
    assert "+" in settings.OIDC_CLIENT_SECRET
    assert name_of(sign_in()) == "mate"
    settings.OIDC_CLIENT_SECRET = "wrong"
    assert "invalid_client" in client.get(visit(client)).text


def test_with_no_groups_claim_and_a_failing_user_info_the_id_token_is_enough(sign_in):
    assert name_of(sign_in(user_info=500)) == "mate"


def test_groups_that_cannot_be_read_are_kept_and_not_renewed(sign_in):
    sign_in(user_info={"groups": ["readers"]})
    with days_later(6):
        assert sees_ada(sign_in(user_info=500))
    with days_later(8):
        sso_groups.drop_unconfirmed()
    assert groups_of() == []


def test_user_info_of_someone_else_is_refused(client, visit):
    assert "different people" in client.get(visit(client, user_info={"sub": "s2"})).text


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
    with pytest.raises(Conflict, match="uses single sign-on"):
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
        ("PROXY_USER_HEADER", "X-Remote-User", "would bypass"),
        ("PROXY_GROUPS_HEADER", "X-Remote-Groups", "Set that too"),
        ("GROUP_MAP", "readers", "THEIRS=OURS"),
        ("OIDC_ISSUER", "https://accounts.google.com", "Anyone can get a Google account"),
        ("OIDC_ALLOWED_DOMAINS", ["@example.com"], "whole domains"),
        ("OIDC_ALLOWED_DOMAINS", ["*.example.com"], "whole domains"),
        ("GROUP_DAYS", 0, "from 1"),
        ("OIDC_LOGIN_HOURS", 1000, "no longer than"),
    ],
)
def test_wrong_settings_are_refused_with_the_fix(settings, name, value, fix):
    sso_settings.check()
    setattr(settings, name, value)
    with pytest.raises(InvalidInput, match=fix):
        sso_settings.check()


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
        "print([name for name in ('authlib', 'joserfc', 'memory.web.views.sso') if name in sys.modules])"
    )
    variables = os.environ | {"DJANGO_SETTINGS_MODULE": "wunderland_site.settings"}
    done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)
    assert done.stdout.strip() == "['memory.web.views.sso']", done.stderr
