"""Someone who can sign in, and has no role, sees nothing and adds nothing."""

import re

import pytest
from django.apps import apps
from django.test import Client

from memory.models import Grant, Machine, Role
from memory.services import access
from memory.services.accounts import grants
from memory.services.agents import fleet
from tests.services.machines.test_exchange import Machine as Laptop
from tests.support import owner, signed_in, teammate
from tests.web.test_routes import ANN, EXPECTED, NAME, ROUTES, filled, send, world  # noqa: F401

KEPT_OF_ANY_VISIT = {"AuditEntry", "Session", "Submission"}


def rows():
    models = (model for model in apps.get_models() if model.__name__ not in KEPT_OF_ANY_VISIT)
    return {model.__name__: model.objects.count() for model in models}


@pytest.mark.slow
def test_on_no_route_does_a_proxys_newcomer_add_a_row_or_see_a_name(world, root, settings):  # noqa: F811
    _, ids, fields = world
    settings.PROXY_USER_HEADER = "X-Remote-User"
    settings.TRUSTED_PROXIES = ["127.0.0.1"]
    client = Client(headers={"X-Remote-User": "newcomer"})
    assert "You have no role yet" in client.get("/").text
    before = rows()
    fields |= {"name": "mine", "apply": "1"}
    private = re.compile(f"{NAME}|{ANN}|outsider|policies@shared|>laptop<|{re.escape(str(root))}")
    for name, pattern in ROUTES.items():
        for method, need in zip(("get", "post"), EXPECTED[name], strict=True):
            if need is not None and not name.startswith("api:"):  # those take no login
                response = send(client, method, name, filled(pattern, ids), fields)
                assert response.status_code < 500, name
                text = response.content.decode(errors="replace")  # a package is not text
                assert not private.search(text), name
    assert rows() == before


@pytest.mark.parametrize("page", ["/machines/", "/tokens/"])
def test_a_machine_or_a_token_takes_a_role_and_the_page_says_so(db, page):
    client = signed_in(teammate(role=None))
    shown = client.get(page).text
    assert "You need a role" in shown
    assert 'name="name"' not in shown
    refused = client.post(page, {"name": "laptop"})
    assert refused.status_code == 403
    assert "a role" in refused.text
    assert not Machine.objects.exists()


def test_a_machine_and_its_agents_are_out_of_reach_while_its_owner_has_no_role(db, root, web):
    ann = teammate("ann", role=None)
    grants.give(owner(), ann.user, Role.VIEWER, label="unused")
    laptop = Laptop(ann)
    laptop.link()
    laptop.offer("- first\n")
    record = fleet.visible(ann).get()

    Grant.objects.all().delete()
    assert "needs a role" in laptop.offer("- first\n- second\n")["error"]["message"]
    assert access.role_of(ann, record) is None
    assert not fleet.visible(ann).exists()
    assert "suspended until its owner has a role" in web.get("/machines/").text

    grants.give(owner(), ann.user, Role.VIEWER, label="unused")
    assert "error" not in laptop.offer("- first\n- second\n")
    assert access.role_of(ann, record) == Role.EDITOR
