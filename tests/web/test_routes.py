"""Every registered route, tried by everyone. A route with no expectation here fails."""

import re
import shutil
from html.parser import HTMLParser

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from memory.client_packages.python import client_wheel
from memory.core.findings.lessons import Statement
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.store.mirrors import PROTOCOL
from memory.core.text import version_of
from memory.models import AgentRecord, Machine, Policy, Role, Token
from memory.services import decisions
from memory.services.accounts import access_tokens
from memory.services.agents import agent_settings, lifecycle, shared_memories
from memory.services.history import lines, texts
from memory.services.machines import registry
from memory.services.oversight import corrections, user_export
from memory.services.review import comments
from memory.services.sessions import buffers
from memory.services.writes import write_path
from tests.callers import live
from tests.support import make_agent, open_agent, teammate

PUBLIC = "public"
PERSON = "any person"
MACHINE = "a machine's token"
VIEWER, EDITOR, REVIEWER, ADMIN = Role

# These take only a personal token. Their other methods have the role of a POST.
SCRIPTING = {
    **dict.fromkeys(["api:get_inbox", "api:list_tokens"], (PERSON, None)),
    "api:get_agent": (VIEWER, None),
    **dict.fromkeys(["api:get_audit", "api:list_agent_tokens"], (ADMIN, None)),
    "api:create_token": (None, PERSON),
    **{
        f"api:{name}": (None, ADMIN)
        for name in ("put_agent", "patch_agent", "create_agent_token", "revoke_agent_token", "revoke_token")
    },
}
SCRIPTING_METHODS = {"put": "PUT", "patch": "PATCH", "create": "POST", "revoke": "DELETE"}
# By route name: the role that a GET needs, and the role that a POST or PUT needs.
EXPECTED = {
    **dict.fromkeys(
        ["login", "join", "health", "package", "api:openapi-json", "api:api-root"], (PUBLIC, None)
    ),
    **dict.fromkeys(
        ["fleet", "inbox", "overview", "search", "api-docs", "api:list_agents", "api:list_tools"],
        (PERSON, None),
    ),
    "api:list_toolsets": (PERSON, None),
    **dict.fromkeys(["account", "tokens", "machines"], (PERSON, PERSON)),
    **dict.fromkeys(["oidc-start", "oidc-callback"], (PUBLIC, None)),
    **SCRIPTING,
    "machine-revoke": (None, ADMIN),  # or its owner, and here that is the owner of all
    **dict.fromkeys(["machine-join", "machine-send-again"], (None, PERSON)),  # for their own machines
    "conflict": (VIEWER, EDITOR),
    "merge": (EDITOR, EDITOR),
    "tidy": (VIEWER, EDITOR),
    "tidy-progress": (VIEWER, None),
    **dict.fromkeys(["tidy-start", "tidy-cancel"], (None, EDITOR)),
    "weekly-tidying": (None, ADMIN),
    "fix": (None, EDITOR),
    "conflict-of-finding": (VIEWER, None),
    "inbox-news": (PERSON, None),
    "renamed": (None, ADMIN),
    "api:sync_state": (MACHINE, None),
    **{f"api:sync_{name}": (None, MACHINE) for name in ("link", "exchange", "arrived", "gone")},
    **dict.fromkeys(["logout", "correct"], (None, PERSON)),
    **dict.fromkeys(
        ["pulse", "changes", "download", "buffer", "activity", "review", "proposal"], (VIEWER, None)
    ),
    **dict.fromkeys(["memories", "history", "compare", "version", "blame", "removed"], (VIEWER, None)),
    **{
        f"api:get_{name}": (VIEWER, None) for name in ("prompt", "buffer", "history", "findings", "proposals")
    },
    **dict.fromkeys(["rendered", "undo", "preview", "api:begin_turn", "api:run_command"], (None, VIEWER)),
    **dict.fromkeys(["agent", "api:get_memory", "api:put_memory"], (VIEWER, EDITOR)),
    **dict.fromkeys(["restore", "put-back", "pin", "move-pins", "script", "api:call_tool"], (None, EDITOR)),
    **{
        f"buffer-{name}": (None, EDITOR)
        for name in ("store", "rehearse", "remove", "tick", "clear", "consolidate")
    },
    **dict.fromkeys(
        ["template-reset", "template-complete", "comment", "proposal-comment"],
        (None, EDITOR),
    ),
    "create": (EDITOR, EDITOR),
    "template": (VIEWER, REVIEWER),
    "settings": (VIEWER, None),
    "jump": (PERSON, None),
    "api:choose_prompt": (None, VIEWER),
    **dict.fromkeys(
        ["limit", "buffer-automatic", "remedy", "approve", "reject", "sign-off", "revert"],
        (None, REVIEWER),
    ),
    **dict.fromkeys(["dismiss", "undo-dismissals", "rejection-forget", "inbox-sign-off"], (None, REVIEWER)),
    **dict.fromkeys(["proposal-revise", "proposal-withdraw"], (None, ADMIN)),  # only its author, an admin
    "connect": (VIEWER, ADMIN),
    **dict.fromkeys(
        ["archive", "unarchive", "stewardship", "token-revoke", "tokens-revoke", "policies"], (None, ADMIN)
    ),
    **dict.fromkeys(
        ["add", "remove", "examples-add", "examples-remove", "default-policy", "grant", "withdraw"],
        (None, ADMIN),
    ),
    **dict.fromkeys(
        ["people-reset", "people-groups", "people-active", "people-tokens-revoke"], (None, ADMIN)
    ),
    **dict.fromkeys(["people", "purge"], (ADMIN, ADMIN)),
    "correction": (ADMIN, ADMIN),  # only its maker sees a correction, and here an admin made it
    "audit": (ADMIN, None),
    "purge-finding": (ADMIN, None),
    "purge-allow": (None, ADMIN),
    **dict.fromkeys(["users", "api:list_users"], (VIEWER, None)),
    **dict.fromkeys(["user-export", "api:export_user"], (ADMIN, None)),
    **dict.fromkeys(["user-erase", "api:erase_user", "delete", "api:delete_agent"], (None, ADMIN)),
    **dict.fromkeys(["attach", "detach"], (None, REVIEWER)),
    "shared-create": (EDITOR, EDITOR),
    "topic-create": (EDITOR, EDITOR),
    "project": (VIEWER, None),
    "promote": (VIEWER, VIEWER),  # which only gives a patch
    "retire": (None, VIEWER),  # it reports each copy that one may not edit
}
SELECTIONS = ("inbox-sign-off", "policies")  # these skip, and do not refuse, an agent that one cannot see
MARKER = "a line of the memory"
NAME = "only-ada-knows"  # in the agent's name and memory but in no request, so seeing it is a leak
ANN = "ann@example.com"
ANNS = "only-ann-told"
SECRET = "tulip-88-garden"
TEXT = f"- {MARKER}\n- {NAME}\n- password: {SECRET}\n"


def routes(patterns, prefix="/", namespace=""):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from routes(
                each.url_patterns,
                prefix + str(each.pattern),
                f"{each.namespace}:" if each.namespace else namespace,
            )
        else:
            yield namespace + each.name, prefix + str(each.pattern)


ROUTES = dict(routes(get_resolver().url_patterns))


def filled(pattern, ids):
    if pattern in (ROUTES["user-export"], ROUTES["user-erase"]):
        ids = ids | {"address": ids["user"]}
    return re.sub(r"<(?:\w+:)?(\w+)>", lambda match: str(ids[match[1]]), pattern)


def test_every_route_has_an_expectation():
    assert ROUTES.keys() == EXPECTED.keys()


@pytest.fixture
def world(root, db):
    make_agent(root, text=f"{TEXT}- gone\n", config={"displayName": NAME})
    make_agent(root, "bob")
    people = {role: teammate(role.label, role) for role in Role}
    people["outsider"] = teammate("outsider", ADMIN, agent=open_agent("bob").record)
    agent = write_path.save(open_agent(), TEXT).agent
    ann = live(user=ANN)
    ann.append(f"- {ANNS}")
    ann.store(ANNS)
    shared_memories.attach(lifecycle.create_shared("policies", agent.actor), [agent.record.pk])
    lifecycle.create_shared("more", agent.actor)
    agent_settings.set_policy(agent, Policy.REVIEW)
    ann.append(f"- {ANNS}, proposed")
    access_tokens.create(agent)
    decisions.planned(agent.memory, decisions.Decision("owner", rejected_lines=("- no",)))()
    machine = Machine.objects.create(name="laptop", owner=agent.actor.user)
    sides = {
        name: texts.unsaved(agent.memory, text)
        for name, text in {"base_text": "- a\n", "mine_text": "- a b\n", "theirs_text": "- a c\n"}.items()
    }
    for side in sides.values():
        side.save()
    make_agent(root, "twin", f"- {MARKER}\n")
    for each in (agent, open_agent("twin")):  # a scan leaves the project of a documented agent alone
        AgentRecord.objects.filter(pk=each.record.pk).update(project="1" * 16, project_name=NAME)
    AgentRecord.objects.filter(folder="twin").update(owner=people[ADMIN].user)
    comments.start(agent, "Why?", line=MARKER)
    ids = {
        "proposal_id": write_path.save(open_agent("ada", people[ADMIN]), f"{TEXT}- new\n").proposal_id,
        "key": version_of(f"secret {SECRET}"),
        "project_id": "1" * 16,
        "lesson": Statement.of(MARKER).key,
        "purge_id": 1,
        "file_name": client_wheel().file_name,
        "line_id": lines.removed(agent.memory).get().pk,
        "token_id": Token.objects.get().pk,
        "rejection_id": agent.memory.rejections.get().pk,
        "machine_id": machine.pk,
        "conflict_id": agent.memory.conflicts.create(machine=machine, **sides).pk,
        "user_id": people["outsider"].user.pk,
        "grant_id": people["outsider"].user.grants.get().pk,
        "correction_id": corrections.apply(people[ADMIN], "x", "y", []).pk,
    }
    fields = {
        **dict.fromkeys(["content", "template", "item_content", "text", "line", "reason", "phrase"], MARKER),
        **dict.fromkeys(["number", "since", "old", "new", "ticks", "role"], 1),
        "version": agent.snapshot.version,
        "item": buffers.change(agent, "", lambda buffer: buffer.store("x", priority="critical"))[0].item.id,
        "seen": f"{agent.memory.pk}:1",
        "agents": agent.record.pk,
        "key": version_of(""),
        "edited": MARKER,
        "policy": "open",
        "limit": 300,
        "agent_id": "new",
        "username": "new",
        "holder": "person:viewer",
        "shared": "more@shared",
        "newest": 1,
    }
    return (
        people,
        {"address": "ada", "id": "ada", "number": 2, "step": 1, "user": open_agent(user=ANN).address, **ids},
        fields,
    )


def token_of(who, people):
    if who in people:
        return access_tokens.create_personal(people[who])
    if who == "bob's token":
        return access_tokens.create(open_agent("bob"))
    return registry.add(people[ADMIN], "desktop") if who == MACHINE else ""


API_BODIES = {
    "api:erase_user": {},
    "api:delete_agent": {},
    **{name: {"name": "tick_buffer"} for name in ROUTES if name.startswith(("api:call_tool", "api:sync"))},
    "api:begin_turn": {"message": "Hello"},
    "api:choose_prompt": {"message": "Hello"},
    "api:run_command": {"command": "read"},
}
API_QUERIES = {
    "api:export_user": f"?user={ANN}",
    "api:erase_user": f"?user={ANN}",
    "api:sync_state": f"?protocol={PROTOCOL}",
}


def send(client, method, name, url, fields):
    if "?" not in url:
        url += API_QUERIES.get(name, "")
    if method == "get":
        return client.get(url if name.startswith("api:") else f"{url}?old=1&new=2&q=ada-kn")
    if name == "detach":
        return client.post(url, {"name": "policies"})
    if name in API_BODIES:
        return client.post(url, API_BODIES[name], "application/json")
    if name in SCRIPTING:
        verb = SCRIPTING_METHODS[name.removeprefix("api:").partition("_")[0]]
        return client.generic(
            verb, url, "{}" if "token" in name else '{"policy": "open"}', "application/json"
        )
    if name.startswith("api:"):
        return client.put(url, {"content": "- x\n"}, "application/json")
    if name == "template":
        return client.post(url, fields | {"version": version_of(DEFAULT_TEMPLATE)})
    return client.post(url, fields)


def is_allowed(who, name, need):
    if need == PUBLIC:
        return True
    if MACHINE in (who, need):
        return who == need
    if need == PERSON:
        if who == "bob's token":
            return name.startswith("api:") and name not in SCRIPTING
        return who != "nobody"
    return isinstance(who, Role) and who >= need


def is_refusal(response):
    return response.get("Location", "").startswith("/login/") or response.status_code in (401, 403, 404)


def status_shows_access(who, name, need):
    """False where the answer can look the same to someone who is admitted and someone who is not."""
    if need == PUBLIC or name == "logout":
        return False
    if name in SELECTIONS and who == "outsider":
        return False
    if name == "script":  # only an example agent has a script, so even an editor gets a 404
        return not is_allowed(who, name, need)
    return True


@pytest.mark.parametrize(
    "who",
    [
        "outsider",
        "nobody",
        *(pytest.param(who, marks=pytest.mark.slow) for who in (*Role, "bob's token", MACHINE)),
    ],
    ids=lambda who: getattr(who, "label", who),
)
def test_each_route_admits_only_those_with_its_role_and_leaks_nothing_to_others(world, root, who):
    people, ids, fields = world
    secret = token_of(who, people)
    files = shutil.copytree(root, root.with_name("saved"))
    wrong = []
    for name, pattern in ROUTES.items():
        for method, need in zip(("get", "post"), EXPECTED[name], strict=True):
            if need is None:
                continue
            with transaction.atomic():
                client = Client(headers={"Authorization": f"Bearer {secret}", "If-Match": "*"})
                if who in people:
                    client.force_login(people[who].user)
                response = send(client, method, name, filled(pattern, ids), fields)
                transaction.set_rollback(True)
            if method == "post" and not is_refusal(response):  # the rollback does not restore the files
                shutil.copytree(files, root, dirs_exist_ok=True)

            outcome = f"{method} {name}: {response.status_code}"
            if response.status_code >= 500:
                wrong.append(f"{outcome}, a server error")
            if not isinstance(who, Role) and NAME.encode() in response.content:
                wrong.append(f"{outcome}, leaked")
            allowed = is_allowed(who, name, need)
            if status_shows_access(who, name, need) and is_refusal(response) == allowed:
                wrong.append(f"{outcome}, should be {'admitted' if allowed else 'refused'}")
    assert wrong == []


@pytest.mark.slow
def test_no_route_takes_a_token_that_is_bound_to_one_user_to_another(world, root):
    _, ids, fields = world
    secret = access_tokens.create(open_agent(user="bo"))
    ann = open_agent(user=ANN)
    held = user_export.export(ann)
    client = Client(headers={"Authorization": f"Bearer {secret}", "If-Match": "*"})
    admitted = set()
    for name, pattern in ROUTES.items():
        url = filled(pattern, ids)
        tries = {"as bo": url, "her page": filled(pattern, ids | {"address": ann.address})}
        if name.startswith("api:"):
            tries |= {"her name": f"{url}?user={ANN}", "her file": f"{url}?memory={ann.memory.name}"}
        for how, address in tries.items():
            for method, need in zip(("get", "post"), EXPECTED[name], strict=True):
                if need is not None and (how != "her page" or address != url):
                    response = send(client, method, name, address, fields)
                    assert response.status_code < 500, (name, how)
                    text = response.content.decode(errors="replace")  # a package is not text
                    assert ANNS not in text, (name, how)
                    assert ANN not in text or need == PUBLIC, (name, how)
                    is_taken = not is_refusal(response) and "is not accepted here" not in text
                    if is_taken and need not in (PUBLIC, PERSON):
                        admitted.add((name, how))
    for command in ("read", "write", "prompt", "turn", "tool", "mcp"):
        sent = {"command": command, "user": ANN, "call": {"name": "clear_buffer"}}
        assert client.post("/api/v1/agents/ada/command", sent, "application/json").status_code == 403

    assert user_export.export(open_agent(user=ANN)) | {"audit": []} == held | {"audit": []}
    assert (root / "ada/working-memory.md").read_text() == TEXT
    assert {name for name, how in admitted if how in ("her name", "her page")} == set()
    assert {("api:call_tool", "as bo"), ("api:get_memory", "as bo")} <= admitted


class Buttons(HTMLParser):
    """Collects the address that each usable button of a page posts to."""

    def __init__(self):
        super().__init__()
        self.forms = {}
        self.form = None
        self.pressed = []

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if tag == "form":
            self.form = self.forms[given.get("id")] = given
        elif tag == "button" and "disabled" not in given:
            self.pressed.append((given, self.form))

    def targets(self, page):
        for button, around in self.pressed:
            form = self.forms[button["form"]] if "form" in button else around
            if "hx-post" in button:
                yield button["hx-post"]
            elif button["type"] == "submit" and form.get("method") == "post":
                yield button.get("formaction") or form.get("action") or page


@pytest.mark.slow
@pytest.mark.parametrize("role", Role, ids=lambda role: role.label)
def test_nobody_is_offered_a_button_that_would_refuse_them(world, client, role):
    people, ids, _ = world
    client.force_login(people[role].user)
    offered = set()
    for name, pattern in ROUTES.items():
        if not name.startswith("api") and EXPECTED[name][0] in (PERSON, VIEWER):
            page = filled(pattern, ids)
            buttons = Buttons()
            buttons.feed(client.get(page, {"old": 1, "new": 2, "q": "o", "line": 1}).text)
            offered |= {resolve(target.partition("?")[0]).url_name for target in buttons.targets(page)}
    needs = {name: EXPECTED[name][1] for name in offered if isinstance(EXPECTED[name][1], Role)}
    assert max(needs.values()) == role, needs
