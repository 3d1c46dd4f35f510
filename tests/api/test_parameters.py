"""No route ignores a parameter or a field."""

import inspect
import re
from importlib import import_module
from pkgutil import iter_modules
from uuid import UUID

import httpx2
import pytest
from django.test import Client

import memory.api
from memory.api.base import api
from memory.services.accounts import access_tokens
from memory.services.machines import registry
from tests import doors
from tests.support import make_agent, open_agent, owner, run

APPEND = {"name": "edit_working_memory", "input": {"append": "- Likes tea"}}
SAMPLES = {"string": str(UUID(int=1)), "integer": 1, "boolean": False, "object": {}, "array": []}
MODULES = [import_module(f"memory.api.{each.name}") for each in iter_modules(memory.api.__path__)]
ROUTES = {
    f"{operation.methods[0]} {path}": operation.view_func
    for module in MODULES
    if hasattr(module, "router")
    for path, view in module.router.path_operations.items()
    for operation in view.operations
}


@pytest.fixture
def path(root, db):
    return make_agent(root)


@pytest.fixture
def client(path):
    return Client(headers={"Authorization": f"Bearer {access_tokens.create_personal(owner())}"})


def refusal(response):
    assert response.status_code == 400, response.text
    assert response.json()["error"]["code"] == "invalid_input"
    return response.json()["error"]["message"]


def least_body(view):
    body = inspect.signature(view).parameters.get("body")
    schema = body.annotation.model_json_schema() if body else {}
    fields = {name: schema["properties"][name] for name in schema.get("required", ())}
    return {name: each.get("enum", [SAMPLES.get(each.get("type"))])[0] for name, each in fields.items()}


def test_the_walk_has_every_route_of_the_openapi_document():
    paths = api.get_openapi_schema(path_prefix="")["paths"]
    documented = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert documented < {route.replace("int:", "") for route in ROUTES}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_refuses_an_unknown_parameter_and_an_unknown_field(client, path, route):
    method, pattern = route.split()
    address = "/api/v1" + re.sub(r"\{int:\w+\}", "1", pattern).replace("{id}", "ada")
    needed = "user=ed&" if "/users/" in pattern else ""
    body = least_body(ROUTES[route])
    if pattern.startswith("/sync"):
        client = Client(headers={"Authorization": f"Bearer {registry.add(owner(), 'laptop')}"})

    def send(query, fields):
        sent = httpx2.Request(method, "/", json=fields).content
        return client.generic(method, f"{address}?{needed}{query}", sent, "application/json")

    assert "“user_id”" in refusal(send("user_id=ed", body))
    if route == "POST /agents/{id}/tools":  # whose refusals of a call are answers, for the model
        assert "“user_id”" in send("", APPEND | {"user_id": "ed"}).json()["error"]["message"]
    else:
        assert "“user_id”" in refusal(send("", body | {"user_id": "ed"}))
    assert path.read_text() == "- base\n"


def test_a_call_for_a_misnamed_user_saves_nothing_and_is_told_what_is_allowed(client, path):
    message = refusal(client.post("/api/v1/agents/ada/tools?user_id=ed", APPEND, "application/json"))
    assert message.endswith("Allowed: session, memory, user, news.")
    assert path.read_text() == "- base\n"


def test_a_misspelt_field_is_named_with_those_that_are_allowed(client):
    message = refusal(client.put("/api/v1/agents/ada/memory", {"contents": "- x"}, "application/json"))
    assert "“contents”" in message
    assert message.endswith("Allowed: content.")


@pytest.mark.parametrize(
    ("address", "named"),
    [
        ("agents/ada/prompt?memory=USER.md", "“memory”"),
        ("agents/ada/history?session=s1", "“session”"),
        ("agents/ada/tokens?user=ed", "“user”"),
        ("agents/ada/memory?id=bob", "“id”"),
        ("agents/ada/memory?user_id", "“user_id”"),
        ("agents/ada/memory?user=ed&user=flo", "“user” is given twice"),
        ("audit?limit=1&limit=2", "“limit” is given twice"),
        ("agents/ada/memory?user=Ren%E9", "not valid UTF-8"),
        ("agents?user=", "blank"),
    ],
)
def test_a_parameter_that_would_be_lost_is_refused(client, address, named):
    assert named in refusal(client.get(f"/api/v1/{address}"))


def test_a_field_that_is_given_twice_is_refused(client, path):
    body = '{"content": "- one", "content": "- two"}'
    sent = client.put("/api/v1/agents/ada/memory", body, "application/json", headers={"If-Match": "*"})
    assert "“content” is given twice" in refusal(sent)
    assert path.read_text() == "- base\n"


def test_a_token_is_not_made_for_one_of_two_users(client):
    sent = client.post("/api/v1/agents/ada/tokens?user=ed", {"user": "flo"}, "application/json")
    assert "Name only one" in refusal(sent)


@pytest.mark.parametrize("address", ["agents?session=default&user=ed", "tools?session=default&format=openai"])
def test_what_released_clients_send_when_they_connect_is_taken(path, address):
    client = Client(headers={"Authorization": f"Bearer {access_tokens.create(open_agent())}"})
    assert client.get(f"/api/v1/{address}").status_code == 200


def test_the_endpoints_beside_django_refuse_in_the_same_way(root, serve):
    path = make_agent(root)
    make_agent(root, "bob")
    token = doors.new_token()
    machine = run("token", "create", "--machine", "laptop").stdout.strip()
    url = serve().url

    def send(method, address, secret):
        return httpx2.request(method, url + address, headers={"Authorization": f"Bearer {secret}"})

    assert refusal(send("POST", "/mcp?user_id=ed", token)).endswith(
        "Allowed: agent, session, memory, user, tools."
    )
    assert "twice" in refusal(send("POST", "/mcp?user=ed&user=flo", token))
    assert "“revison”" in refusal(send("GET", "/api/v1/sync/wait?revison=1", machine))
    with doors.mcp_http(f"{url}/mcp?agent=bob", token) as mcp:
        assert mcp(APPEND)["error"]["code"] == "not_found"
    assert path.read_text() == "- base\n"
    with doors.mcp_http(f"{url}/mcp?agent=ada", token) as mcp:
        assert mcp(APPEND)["success"]
