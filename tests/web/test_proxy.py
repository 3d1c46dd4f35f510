import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from memory.models import AuditEntry, LoginAttempt, Role, User
from memory.services.access import Actor
from memory.services.accounts import access_tokens, grants
from memory.services.agents import fleet
from tests.clock import days_later
from tests.support import make_agent, owner, teammate


def test_a_proxys_header_counts_only_from_its_address_and_never_for_the_owner(db, settings):
    settings.PROXY_USER_HEADER = "X-Remote-User"
    settings.TRUSTED_PROXIES = ["10.0.0.0/24"]

    def visit(name, address):
        return Client().get("/", headers={"X-Remote-User": name}, REMOTE_ADDR=address).status_code

    assert visit("mate", "10.0.1.1") == 302
    assert visit("mate", "10.0.0.1") == 200
    assert visit("Owner", "10.0.0.1") == 302
    assert not fleet.visible(Actor.person(User.objects.get(username="mate"), "browser")).exists()


@pytest.fixture
def behind_a_proxy(db, settings):
    settings.PROXY_USER_HEADER = "X-Remote-User"
    settings.TRUSTED_PROXIES = ["127.0.0.1"]


def signed_in_as(client, name=None):
    response = client.get("/", headers={"X-Remote-User": name} if name else {})
    return response.wsgi_request.user.get_username()


def test_the_proxys_name_in_any_case_is_one_person_with_one_login(behind_a_proxy, client):
    assert signed_in_as(client, "mate") == "mate"
    assert signed_in_as(client, "MATE") == "mate"
    assert signed_in_as(client) == "mate"
    assert AuditEntry.objects.filter(action="login").count() == 1


def test_names_beyond_ascii_are_read_as_utf8_and_never_taken_for_another(behind_a_proxy, client):
    for name in ("sam", "\N{LATIN SMALL LETTER LONG S}am", "Ünal", "ünal"):
        assert signed_in_as(client, name.encode().decode("latin-1")) == name


def test_a_login_ends_when_the_proxy_names_someone_else(behind_a_proxy, web):
    User.objects.create_user("gone", is_active=False)
    assert signed_in_as(web, "Owner") == "owner"
    assert signed_in_as(web, "gone") == ""
    assert signed_in_as(web) == ""


def test_a_login_and_a_token_wait_once_the_proxy_has_not_named_their_person_for_a_week(
    behind_a_proxy, client
):
    header = {"Authorization": f"Bearer {access_tokens.create_personal(teammate())}"}
    signed_in_as(client, "mate")
    with days_later(6):
        signed_in_as(client, "mate")
    with days_later(12):
        assert Client().get("/api/v1/agents", headers=header).status_code == 200
    with days_later(13.5):
        assert Client().get("/api/v1/agents", headers=header).status_code == 401
        assert signed_in_as(client) == ""
        assert signed_in_as(client, "mate") == "mate"
        assert Client().get("/api/v1/agents", headers=header).status_code == 200


def test_the_owner_is_never_suspended(behind_a_proxy, web):
    signed_in_as(web, "owner")
    with days_later(8):
        assert signed_in_as(web) == "owner"


def test_a_newcomer_cannot_set_a_password_that_would_outlast_the_proxys_word(behind_a_proxy, client):
    signed_in_as(client, "mate")
    password = dict.fromkeys(["new_password1", "new_password2"], "tulip-88-garden")
    assert client.post("/account/", password).status_code == 409
    assert not User.objects.get(username="mate").has_usable_password()


@pytest.fixture
def with_groups(behind_a_proxy, settings, root):
    settings.PROXY_GROUPS_HEADER = "X-Remote-Groups"
    make_agent(root)
    grants.give(owner(), Group.objects.create(name="Rédaction"), Role.VIEWER)


def sees_ada(client, groups=None, **extra):
    named = {} if groups is None else {"X-Remote-Groups": groups.encode().decode("latin-1")}
    response = client.get("/agents/ada/", headers={"X-Remote-User": "mate", **named}, **extra)
    return response.status_code == 200


def test_the_proxys_groups_give_a_role_and_take_it_away_at_the_next_request(with_groups, client):
    assert not sees_ada(client, "sales")
    assert sees_ada(client, "sales, rédaction")
    assert sees_ada(client, "rédaction,sales")
    assert not sees_ada(client)
    changes = AuditEntry.objects.filter(person="single sign-on").order_by("pk")
    assert [entry.detail.removesuffix(", as the provider says") for entry in changes] == [
        "Put mate in sales",
        "Put mate in Rédaction",
        "Took mate out of Rédaction, sales",
    ]


def test_groups_count_only_from_the_proxys_address(with_groups, client):
    assert not sees_ada(client, "sales")
    assert not sees_ada(client, "Rédaction", REMOTE_ADDR="10.0.0.9")
    assert [group.name for group in User.objects.get(username="mate").groups.all()] == ["sales"]


def test_a_request_with_the_same_groups_writes_nothing(with_groups, client):
    client.get("/account/", headers={"X-Remote-User": "mate", "X-Remote-Groups": "sales"})
    with CaptureQueriesContext(connection) as queries:
        page = client.get("/account/", headers={"X-Remote-User": "mate", "X-Remote-Groups": "sales"})
    assert page.status_code == 200
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


@pytest.mark.parametrize(
    ("peer", "forwarded", "client_address"),
    [
        ("10.0.0.1", "203.0.113.7", "203.0.113.7"),
        ("10.0.0.1", "203.0.113.7, 10.0.0.2", "203.0.113.7"),
        ("10.0.0.1", "198.51.100.1, 10.0.0.3, 203.0.113.7, 10.0.0.2", "203.0.113.7"),
        ("10.0.0.1", "203.0.113.7:51234, 10.0.0.2:443", "203.0.113.7"),
        ("10.0.0.1", "[2001:db8::7]:51234,::ffff:10.0.0.2", "2001:db8::7"),
        ("10.0.0.1", "10.0.0.3, 10.0.0.2", "10.0.0.3"),
        ("10.0.0.1", "198.51.100.1, unknown, 10.0.0.2", "10.0.0.2"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("203.0.113.7", "198.51.100.1", "203.0.113.7"),
    ],
)
def test_a_failed_login_counts_against_the_first_untrusted_hop(db, settings, peer, forwarded, client_address):
    settings.TRUSTED_PROXIES = ["10.0.0.0/24"]
    form = {"username": "mate", "password": "wrong"}
    Client().post("/login/", form, headers={"X-Forwarded-For": forwarded}, REMOTE_ADDR=peer)
    assert LoginAttempt.objects.get().address == client_address
