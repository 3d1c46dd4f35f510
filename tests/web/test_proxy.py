import pytest
from django.test import Client

from memory.models import AuditEntry, User
from memory.services.access import Actor
from memory.services.agents import fleet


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


def test_a_login_ends_when_the_proxy_names_someone_else(behind_a_proxy, web):
    User.objects.create_user("gone", is_active=False)
    assert signed_in_as(web, "Owner") == "owner"
    assert signed_in_as(web, "gone") == ""
    assert signed_in_as(web) == ""
