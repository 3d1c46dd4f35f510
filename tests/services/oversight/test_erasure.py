"""Exporting and erasing an end user, and deleting an agent."""

import json
from pathlib import Path

import pytest
from django.db import connection

from memory.core.errors import Conflict, Forbidden, NotFound, Unauthorized
from memory.core.text import version_of
from memory.models import Action, AgentRecord, AuditEntry, Policy
from memory.services.accounts import access_tokens
from memory.services.agents import agent_settings, lifecycle, shared_memories
from memory.services.oversight import corrections, erasure, purges, user_export
from memory.services.review import comments, proposals
from memory.services.writes import write_path
from tests.callers import live, local
from tests.pages import press
from tests.services.oversight.test_purge_proof import everything_stored
from tests.support import make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db(transaction=True)  # compacting cannot run in a transaction

ANN = "zqann@example.com"
SAME = "- Both of them like tea"
HERS = "zq"  # is in each text about her, and in nothing else


@pytest.fixture
def token(root):
    """Ann has a row in every table that can hold anything of hers. Bo has a text equal to one of hers."""
    make_agent(root)
    live(user="bo").append(SAME)
    ann = live("zqchat", user=ANN)
    ann.append(SAME)
    ann.append("- zqaddress\n- card 4242 4242 4242 4242 zq")
    ann.update(ann.read()["content"].replace("- zqaddress\n", ""))
    ann.store("zqitem")
    ann.build_prompt()
    agent = open_agent(user=ANN)
    comments.start(agent, "zqcomment", line=SAME)
    corrections.apply(owner(), " zq", " zqcorrected", [(agent.memory.pk, agent.memory.head.number)])
    agent_settings.set_policy(agent, Policy.REVIEW)
    ann.append("- zqproposed")
    ann.append("- zqrevised")
    held = agent.memory.proposals.get()
    proposals.reject(open_agent(user=ANN), held.pk, held.version, "zqreason")
    ann.append("- zqpending")
    agent.snapshot.location.memory_path.with_suffix(".md~").write_text("zqcopy")
    return access_tokens.create(agent, name="zqtoken")


def every_byte(root):
    database = Path(connection.settings_dict["NAME"])
    files = [*root.parent.rglob("*"), *database.parent.glob(f"{database.name}*")]
    return (
        b"".join(str(path).encode() + (path.read_bytes() if path.is_file() else b"") for path in files)
        + everything_stored().encode()
    )


def test_an_export_has_all_that_is_held_and_nothing_of_another_user(token):
    live(user="bo").append("- only-bo")
    text = json.dumps(user_export.export(open_agent(user=ANN)))
    for piece in (
        "ann",
        "chat",
        "address",
        "item",
        "comment",
        "corrected",
        "proposed",
        "revised",
        "reason",
        "pending",
        "token",
    ):
        assert HERS + piece in text
    assert "only-bo" not in text
    assert token not in text
    with pytest.raises(NotFound, match="holds nothing"):
        user_export.export(open_agent(user="nobody"))


def test_no_byte_of_an_erased_user_is_left_and_an_equal_text_is(token, root):
    agent = open_agent(user=ANN)
    traces = [
        *(HERS + piece for piece in ("ann", "chat", "address", "item", "comment", "corrected", "proposed")),
        *(HERS + piece for piece in ("revised", "reason", "pending", "token", "copy")),
        "4242 4242",
        agent.snapshot.location.memory_path.parent.name,
        version_of(agent.snapshot.text),
    ]
    before = every_byte(root)
    assert [trace for trace in traces if trace.encode() not in before] == []

    assert erasure.remains(erasure.erase_user(agent)) == []
    assert not erasure.erase_user(open_agent(user=ANN)).rows  # neither this nor the look brings her back
    after = every_byte(root)
    assert [trace for trace in traces if trace.encode() in after] == []
    assert AuditEntry.objects.get(action=Action.ERASE).detail == f"{agent.memory.label}: Erased"
    with pytest.raises(Unauthorized):
        access_tokens.authenticate(f"Bearer {token}")

    bo = open_agent(user="bo")
    assert SAME in bo.memory.versions.get().text.content
    assert (bo.record.user_count, bo.record.risky, bo.record.latest) == (1, False, bo.memory.head)


def test_a_user_whom_only_the_library_knows_is_erased_in_the_browser_by_an_admin_alone(root, web):
    make_agent(root)
    local(user=ANN).append("- zqaddress")
    for actor in (teammate(), access_tokens.authenticate(f"Bearer {access_tokens.create(open_agent())}")):
        for act in (erasure.erase_user, user_export.export):
            with pytest.raises(Forbidden):
                act(open_agent("ada", actor, ANN))
    address = f"/agents/{open_agent(user=ANN).address}/"
    assert web.get(f"{address}export/").json()["user"] == ANN
    assert "is erased." in press(web, web.get(f"{address}settings/"), "Erase this user").text
    assert web.get(address).status_code == 404
    assert b"zqa" not in every_byte(root)


def test_a_purge_reaches_users_and_shared_memories(root):
    make_agent(root)
    lifecycle.create_shared("policies", owner(), "- zqleaked\n")
    local(user="ann").append("- zqleaked")
    done = purges.purge(owner(), "zqleaked")
    assert (done.files, done.problems) == (2, [])
    assert b"zqleaked" not in every_byte(root)


def test_an_agent_is_deleted_for_good_once_its_id_is_typed(token, root, web):
    write_path.write(open_agent(), write_path.WriteRequest(write_path.Replace("- zqown\n")))
    make_agent(root, "bob")
    page = web.get("/agents/ada/settings/")
    assert "type the id" in press(web, page, "Delete for good", agent_id="bob").text
    assert "Deleted ada for good" in press(web, page, "Delete for good", agent_id="ada").text
    assert [path.name for path in root.iterdir()] == ["bob"]
    assert [record.agent_id for record in AgentRecord.objects.all()] == ["bob"]
    left = every_byte(root)
    assert [
        each for each in (b"zqown", b"zqann", b"zqaddress", b"like tea", b"zqcorrected") if each in left
    ] == []


def test_a_shared_memory_is_deleted_only_once_no_agent_gets_it(root):
    make_agent(root)
    shared = lifecycle.create_shared("policies", owner(), "- a\n")
    lifecycle.create_shared("other", owner(), "- b\n")
    shared_memories.attach(shared, [open_agent().record.pk])
    with pytest.raises(Conflict, match="1 agent would lose"):
        erasure.delete_agent(shared)
    shared_memories.detach(open_agent(), "policies")
    erasure.delete_agent(shared)
    assert [path.name for path in (root / ".shared").iterdir()] == ["other.md"]


@pytest.mark.parametrize("whole_agent", [False, True])
def test_an_upgrades_copy_of_the_database_goes_too_and_a_restores_is_named(root, tmp_path, whole_agent):
    make_agent(root)
    live(user=ANN).append(SAME)
    of_upgrade = tmp_path / "data/memory.sqlite3.before-upgrade-0002"
    of_restore = tmp_path / "data/memory.sqlite3.before-restore-20260101"
    of_upgrade.touch()
    of_restore.touch()
    done = erasure.delete_agent(open_agent()) if whole_agent else erasure.erase_user(open_agent(user=ANN))
    assert not of_upgrade.exists()
    assert of_restore.exists()
    assert erasure.remains(done) == [
        f"The text may still be in {of_restore}, which a restore kept. Delete that."
    ]


def test_an_erasure_is_incomplete_while_the_agents_folder_is_away(root, tmp_path):
    folder = make_agent(root).parent
    live(user=ANN).append("- zqaddress")
    away = folder.rename(tmp_path / "away")
    for _ in range(2):
        [problem] = erasure.remains(erasure.erase_user(open_agent(user=ANN)))
        assert "Erase the user again once the folder is back" in problem

    away.rename(folder)
    assert erasure.remains(erasure.erase_user(open_agent(user=ANN))) == []
    assert b"zqa" not in every_byte(root)


def test_a_shared_memory_is_never_both_archived_and_attached(root):
    make_agent(root)
    shared = lifecycle.create_shared("policies", owner(), "- a\n")
    shared_memories.attach(shared, [open_agent().record.pk])
    with pytest.raises(Conflict, match="1 agent would go on getting"):
        lifecycle.set_archived(shared, True)
    shared_memories.detach(open_agent(), "policies")
    lifecycle.set_archived(shared, True)
    with pytest.raises(Conflict, match="Unarchive it first"):
        shared_memories.attach(open_agent("policies@shared"), [open_agent().record.pk])
