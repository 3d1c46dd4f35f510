"""A restore gives back no access and loosens no policy that was changed after the backup."""

import pytest

from memory.core.errors import Unauthorized
from memory.models import AgentRecord, Defaults, Grant, Label, Policy, User
from memory.services.accounts import access_tokens, grants, roles
from memory.services.agents import agent_settings
from memory.services.machines import registry
from memory.services.operations import backup
from memory.services.oversight import erasure
from memory.services.tidying import weekly
from memory.services.writes import write_path
from tests.services.operations.restoring import append, is_stored, restore
from tests.support import make_agent, open_agent, owner, teammate

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("no_schema_left")]


def test_access_that_was_taken_away_since_the_backup_stays_so(root, archive):
    make_agent(root)
    leaked = access_tokens.create(open_agent(), name="leaked")
    sound = access_tokens.create(open_agent(), name="sound")
    leaver = teammate("leaver", agent=open_agent().record).user
    stayer = teammate("stayer").user
    stayer.set_password("leaked")
    stayer.save()
    roles.set_groups(owner(), stayer.pk, ["admins", "staff"])
    agent_settings.set_owner_and_labels(open_agent(), None, ["public"])
    backup.back_up(archive)

    access_tokens.revoke(owner(), leaked)
    access_tokens.create(open_agent(), name="newer")
    roles.set_active(owner(), leaver.pk, False)
    grants.withdraw(owner(), leaver.grants.get().pk)
    roles.set_groups(owner(), stayer.pk, ["staff"])
    agent_settings.set_owner_and_labels(open_agent(), None, [])
    stayer.set_password("changed")
    stayer.save()
    said = restore(archive)

    assert said.splitlines()[:4] == [
        "Tokens that stay revoked: leaked of ada.",
        "These tokens are not in the backup, so they stop working: newer of ada.",
        "Accounts that stay deactivated: leaver.",
        "Access that stays taken away: "
        "ada has label public, leaver is reviewer of ada, stayer is in group admins.",
    ]
    with pytest.raises(Unauthorized):
        access_tokens.authenticate(f"Bearer {leaked}")
    assert access_tokens.authenticate(f"Bearer {sound}").name == "ada"
    assert not User.objects.get(username="leaver").is_active
    assert User.objects.get(username="stayer").check_password("changed")
    assert list(map(str, stayer.groups.all())) == ["staff"]
    assert list(map(str, Grant.objects.all())) == ["stayer is reviewer of all agents"]


def test_a_restore_loosens_no_policy(root, archive):
    make_agent(root)
    make_agent(root, "bob", "- Another\n")
    agent_settings.set_policy(open_agent("bob"), Policy.REVIEW)
    backup.back_up(archive)
    make_agent(root, "newer", "- A third\n")
    for name, policy in {"ada": Policy.FROZEN, "bob": Policy.OPEN, "newer": Policy.FROZEN}.items():
        agent_settings.set_policy(open_agent(name), policy)
    agent_settings.set_default_policy(owner(), Policy.GUARDED)

    assert "keep their stricter policy: ada (frozen), newer (frozen)." in restore(archive)

    listed = AgentRecord.objects.values_list("agent_id", "policy", "main__head__number")
    assert set(listed) == {("ada", "frozen", 1), ("bob", "review", 1), ("newer", "frozen", 1)}
    assert Defaults.current_policy() == Policy.GUARDED
    assert append("- More", "newer")["error"]["code"] == "frozen"


def test_a_restore_does_not_turn_a_weekly_tidy_up_on_again(root, archive):
    make_agent(root)
    agent_settings.set_owner_and_labels(open_agent(), None, ["sales", "support"])
    weekly.set_labels(owner(), ["sales", "support"])
    backup.back_up(archive)
    weekly.set_labels(owner(), ["sales"])

    assert "Labels whose weekly tidy-up stays off: support." in restore(archive)
    assert [label.name for label in Label.objects.filter(tidies_weekly=True)] == ["sales"]


def test_a_newer_backup_over_an_older_one_brings_back_the_access_given_between(root, archive, tmp_path):
    make_agent(root)
    backup.back_up(tmp_path / "older.zip")
    token = access_tokens.create(open_agent())
    teammate()
    backup.back_up(archive)
    restore(tmp_path / "older.zip")
    agent_settings.set_owner_and_labels(open_agent(), None, [])  # so that its log is the later one

    restore(archive)

    assert access_tokens.authenticate(f"Bearer {token}").name == "ada"
    assert Grant.objects.count() == 1


def test_decisions_outlast_restoring_an_older_backup_first(root, archive, tmp_path):
    make_agent(root)
    write_path.save(open_agent(), "- First\n")
    backup.back_up(tmp_path / "older.zip")
    token = access_tokens.create(open_agent())
    append("- Lives at lily-33", user="ann")
    open_agent(user="ann")
    backup.back_up(archive)
    access_tokens.revoke(owner(), token)
    erasure.erase_user(open_agent(user="ann"))
    agent_settings.set_policy(open_agent(), Policy.FROZEN)
    for _ in range(2):
        assert "has no record" not in restore(tmp_path / "older.zip")

    assert "has no record of what happened after the backup" in restore(archive)

    with pytest.raises(Unauthorized):
        access_tokens.authenticate(f"Bearer {token}")
    assert not is_stored("lily-33")
    assert not open_agent(user="ann").snapshot.has_file
    assert open_agent().record.policy == Policy.FROZEN


def test_a_machine_that_was_added_since_the_backup_is_named(root, archive):
    backup.back_up(archive)
    registry.add(owner(), "laptop")
    assert "These machines are not in the backup, so add them again: laptop." in restore(archive)
