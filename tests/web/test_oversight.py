import csv
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from memory.core.errors import InvalidInput
from memory.models import AuditEntry, Policy, Role, User
from memory.services.access import Actor
from memory.services.accounts import access_tokens
from memory.services.agents import agent_settings, fleet, history
from memory.services.index import lines
from memory.services.oversight import corrections, purging
from memory.services.review import comments, open_findings, proposals, signoff
from memory.services.writes import writing
from tests.doors import output
from tests.services.test_calling import live
from tests.support import bullets, make_agent, open_agent, owner, teammate

SECRET = "Tulip-88-Garden"


def signed_in(actor):
    client = Client()
    client.force_login(actor.user)
    return client


def test_a_role_on_a_label_reaches_a_group_and_other_agents_are_in_no_count(web, root):
    make_agent(root, text=bullets(60)), make_agent(root, "bob", bullets(60))
    mate = teammate(role=None)
    agent_settings.set_owner_and_labels(open_agent(), None, ["support"])
    web.post(f"/people/{mate.user.pk}/groups/", {"groups": "helpers"})
    web.post("/roles/", {"holder": "group:helpers", "role": Role.EDITOR, "label": "Support"})
    client = signed_in(mate)
    assert (open_agent("ada", mate).role, client.get("/overview/").context["total"]) == (Role.EDITOR, 1)
    assert (len(client.get("/search/?q=fact").context["hits"]), 'class="tag">1<' in client.get("/").text) == (
        1,
        True,
    )
    real, imagined = (
        client.get(f"/agents/{name}/", headers={"HX-Request": "true"}) for name in ("bob", "cyd")
    )
    assert (real.status_code, real.text) == (404, imagined.text.replace("cyd", "bob"))


def test_deactivating_ends_logins_and_tokens_for_good_but_the_owner_stays(web):
    mate = teammate()
    client, header = signed_in(mate), {"Authorization": f"Bearer {access_tokens.create_personal(mate)}"}
    assert (client.get("/").status_code, client.get("/api/v1/agents", headers=header).status_code) == (
        200,
        200,
    )
    web.post(f"/people/{mate.user.pk}/active/"), web.post(f"/people/{mate.user.pk}/active/", {"active": ""})
    assert (client.get("/").status_code, client.get("/api/v1/agents", headers=header).status_code) == (
        302,
        401,
    )
    assert web.post(f"/people/{owner().user.pk}/active/").status_code == 403


def test_a_proxys_header_counts_only_from_its_address_and_never_for_the_owner(db, settings):
    settings.PROXY_USER_HEADER, settings.TRUSTED_PROXIES = "X-Remote-User", ["10.0.0.0/24"]

    def visit(name, address):
        return Client().get("/", headers={"X-Remote-User": name}, REMOTE_ADDR=address).status_code

    assert [visit("mate", "10.0.1.1"), visit("mate", "10.0.0.1"), visit("Owner", "10.0.0.1")] == [
        302,
        200,
        302,
    ]
    assert not fleet.visible(Actor.person(User.objects.get(username="mate"), "browser")).exists()


def test_the_audit_log_outlives_its_subject_holds_no_text_and_exports_safely(web, root):
    make_agent(root, "=cmd")
    agent = writing.save(open_agent("=cmd"), f"- {SECRET} <!-- pinned -->\n", note=SECRET).agent
    access_tokens.create(agent), agent_settings.set_policy(agent, Policy.FROZEN), signoff.sign_off(agent, 2)
    signed_in(teammate(role=Role.VIEWER)).post("/agents/=cmd/archive/")
    shutil.rmtree(root / "=cmd"), agent.record.delete()

    def export(**query):
        return b"".join(web.get("/audit/", query).streaming_content).decode("utf-8-sig")

    entries = [json.loads(line) for line in export(format="jsonl").splitlines()]
    assert {entry["action"] for entry in entries} == {
        "login",
        "write",
        "pin",
        "token",
        "policy",
        "decide",
        "refusal",
    }
    assert SECRET not in str(entries)
    (row,) = csv.DictReader(
        export(format="csv", person="mate", agent="=cmd", since="2020-01-01").splitlines()
    )
    assert (row["action"], row["agent"], export(format="jsonl", until="2020-01-01")) == (
        "refusal",
        "'=cmd",
        "",
    )
    with pytest.raises(TypeError, match="append-only"):
        AuditEntry.objects.all().delete()


def test_each_figure_links_to_its_list_and_policies_are_set_in_bulk(web, root):
    (
        make_agent(root, "cut", bullets(60)),
        make_agent(root, "leaky", f"- Password: {SECRET}\n"),
        make_agent(root, "broken", config=b"{"),
    )
    live(name="leaky").update(f"- Password: {SECRET}\n- more\n")
    page = web.get("/overview/")
    lists = {
        shelf: [each.folder for each in web.get("/", {"shelf": shelf}).context["page"]]
        for shelf, _ in page.context["figures"]
    }
    assert lists == {
        "cut": ["cut"],
        "full": [],
        "unreviewed": ["leaky"],
        "flagged": ["leaky"],
        "secrets": ["leaky"],
        "broken": ["broken"],
        "silent": [],
    }
    assert (sum(day.agents for day in page.context["days"]), "loses lines" in page.text) == (1, True)

    web.post("/policy/", {"agents": [open_agent("cut").record.pk], "policy": "frozen"})
    web.post("/policy/default/", {"policy": "review"}), web.post("/new/", {"agent_id": "new"})
    assert [open_agent(name).record.policy for name in ("cut", "leaky", "new")] == [
        "frozen",
        "open",
        "review",
    ]
    assert open_agent("new").snapshot.has_file


def test_search_finds_any_script_and_history_on_request(web, root):
    make_agent(root, text="- ВСТРЕЧА 100%\n")
    writing.save(open_agent(), "- 会議は火曜日\n")

    def hits(**query):
        return [lines for _, lines in web.get("/search/", query).context["hits"]]

    assert (hits(q="火曜"), hits(q="встреча"), hits(q="%")) == ([[(1, "- 会議は火曜日")]], [], [])
    assert hits(q="встреча", history="on") == [[(1, "- ВСТРЕЧА 100%")]]


def test_a_fact_is_corrected_across_agents_and_undone_as_one(web, root):
    paths = [make_agent(root, name, "- Office: Leeds\n") for name in ("ada", "bob", "cyd")]
    (
        agent_settings.set_policy(open_agent("bob"), Policy.FROZEN),
        agent_settings.set_policy(open_agent("cyd"), Policy.REVIEW),
    )
    asked = {"phrase": "leeds", "replacement": "York"}
    open_agent()
    seen = [
        f"{each.version.agent_id}:{each.version.number}"
        for each in web.post("/corrections/", asked).context["planned"]
    ]
    page = web.post("/corrections/", asked | {"seen": seen, "apply": ""}, follow=True)
    assert sorted(result.outcome.split(".")[0] for result in page.context["results"]) == [
        "Not changed",
        "Pending",
        "Saved",
    ]
    paths[0].write_text(paths[0].read_text() + "- later\n")
    web.post(page.redirect_chain[0][0])
    assert (paths[0].read_text(), proposals.of_agent(open_agent("cyd")).get().status) == (
        "- Office: Leeds\n- later\n",
        "superseded",
    )


def leak(root):
    """Put the secret wherever text is kept."""
    line = f"- Wifi {SECRET}"
    path = make_agent(root, text=f"## About {SECRET}\n{line} <!-- pinned -->\n- also {SECRET}\n")
    agent = live()
    agent.read(), output(agent.call_tool, "store_item", content=line, tags=[SECRET])
    output(agent.call_tool, "clear_buffer"), output(agent.call_tool, "store_item", content=line)
    agent.call_tool({"name": SECRET})
    writing.save(open_agent(), f"{line} <!-- pinned -->\n", note=SECRET)
    comments.start(open_agent(), SECRET, line=line)
    agent_settings.set_policy(open_agent(), Policy.REVIEW)
    held = proposals.find(
        open_agent(),
        output(agent.call_tool, "edit_working_memory", append=f"- the second {SECRET} one")["proposal_id"],
    )
    proposals.reject(open_agent(), held.pk, proposals.describe(held)["version"], SECRET)
    agent_settings.set_policy(open_agent(), Policy.FROZEN)
    return path


@pytest.mark.django_db(transaction=True)
def test_a_purge_overrides_pins_and_policy_and_the_text_cannot_be_written_back(root):
    path = leak(root)
    done = purging.purge(owner(), SECRET.lower())
    assert (done.files, done.problems, done.compacted, path.read_text()) == (
        1,
        [],
        True,
        "- Wifi [purged] <!-- pinned -->\n",
    )
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            assert SECRET.lower() not in str(cursor.fetchall()).lower(), table
    assert [version.author for version in open_agent().record.versions.order_by("number")] == [
        "unknown",
        "owner",
        "owner",
    ]

    agent_settings.set_policy(open_agent(), Policy.OPEN)
    with pytest.raises(InvalidInput, match="purged"):
        writing.save(open_agent(), f"- an old draft with {SECRET.upper()} in it\n")
    assert (
        "purged" in live().call_tool({"name": "store_item", "input": {"content": SECRET}})["error"]["message"]
    )
    path.write_text(f"- {SECRET}\n")
    assert "Purged text is back" in str([flag.finding for flag in open_findings.flags(open_agent())])


@pytest.mark.sqlite
@pytest.mark.django_db(transaction=True)
def test_a_purge_is_incomplete_until_no_byte_of_the_sqlite_files_has_the_text(root):
    leak(root)
    database = Path(connection.settings_dict["NAME"])

    def on_disk():
        # In a process of its own: closing a file here would drop this one's SQLite locks.
        return (
            subprocess.run(["grep", "-qi", SECRET, *database.parent.glob(f"{database.name}*")]).returncode
            == 0
        )

    with closing(sqlite3.connect(database)) as reader:
        reader.execute("BEGIN"), reader.execute("SELECT * FROM memory_text").fetchone()
        assert (purging.purge(owner(), SECRET).compacted, on_disk()) == (False, True)
    assert (purging.compact(owner()), on_disk()) == (True, False)


def test_query_counts_stay_flat_as_agents_and_versions_grow(web, root):
    pages = ["/", "/inbox/", "/overview/", "/search/?q=fact&history=on", "/audit/"]
    pages += [f"/agents/ada/{tab}" for tab in ("", "history/", "blame/", "removed/", "review/", "activity/")]

    def grow_and_count(names):
        for name in names:
            make_agent(root, name)
            for each in (name, "ada"):
                open_agent(each), writing.save(open_agent(each), f"- fact of {name}\n")
        for path in root.glob("*/*.md"):
            os.utime(path, (1, 1))  # long settled
        counts = []
        for page in pages:
            web.get(page)
            with CaptureQueriesContext(connection) as queries:
                web.get(page)
            counts.append(len(queries))
        return counts

    assert grow_and_count(["ada", "bob"]) == grow_and_count([f"agent-{number}" for number in range(12)])


@pytest.mark.django_db(transaction=True)
def test_a_purge_finds_either_encoding_of_an_accent_and_keeps_blame_and_put_back(root):
    path = make_agent(root)
    mate = open_agent("ada", teammate())
    writing.save(mate, "- ask Zoe\u0308 Miller\n- Zoe\u0308 Miller is away\n")
    writing.save(mate, "- ask Zoe\u0308 Miller\n")
    assert purging.purge(owner(), "Zo\u00eb Miller").problems == []
    agent = open_agent()
    assert lines.blame(agent.record, [(1, "- ask [purged]")])[0].version.author == "mate"
    history.put_back(agent, lines.removed(agent.record).get(text__contains="away").pk)
    assert path.read_text() == "- ask [purged]\n- [purged] is away\n"


def test_an_undo_can_be_tried_again_and_never_takes_another_proposal_with_it(root, db):
    path = make_agent(root, text="- Paris\n")
    seen = [(open_agent().record.pk, 1)]
    made = corrections.apply(owner(), "paris", "Rome", seen)
    agent_settings.set_policy(open_agent(), Policy.FROZEN), corrections.undo(owner(), made.pk)
    agent_settings.set_policy(open_agent(), Policy.OPEN), corrections.undo(owner(), made.pk)
    assert path.read_text() == "- Paris\n"

    agent_settings.set_policy(open_agent(), Policy.REVIEW), writing.save(open_agent(), "- Paris\n- my note\n")
    corrections.undo(owner(), corrections.apply(owner(), "paris", "Rome", seen).pk)
    assert proposals.of_agent(open_agent()).get().status == "pending"
