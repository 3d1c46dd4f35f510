import pytest

from memory.core.errors import Forbidden
from memory.models import Role
from memory.services.accounts import grants
from memory.services.agents import agent_settings
from memory.services.index import scan
from memory.services.review import bulk
from tests.reviewing import RISKY, editor_saves, queue
from tests.support import make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db


def test_a_first_import_is_the_baseline_and_a_sign_off_covers_only_what_was_seen(root):
    make_agent(root)
    make_agent(root, "leaky", RISKY)
    scan.scan()
    assert [(entry.record.folder, entry.changes[0].diff.changed) for entry in queue()] == [("leaky", False)]
    editor_saves("- base\n- seen\n")
    seen = [pair for entry in queue() for pair in entry.seen]
    editor_saves("- base\n- seen\n- later\n")
    assert bulk.sign_off(owner(), seen) == (2, [])
    assert [entry.changes[0].diff.added_lines() for entry in queue()] == [["- later"]]

    agent_settings.set_owner_and_labels(open_agent(), owner().user, ["Support"])
    assert len(queue(owner="owner")) == 1
    assert len(queue(label="support")) == 1
    assert len(queue(label="sales")) == 0


def test_nothing_is_signed_off_if_one_of_many_is_refused(root):
    for name in ("ada", "bob"):
        make_agent(root, name)
        editor_saves("- base\n- new\n", name)
    mate = teammate(role=Role.VIEWER)
    grants.give(owner(), mate.user, Role.REVIEWER, agent=open_agent().record)
    with pytest.raises(Forbidden):
        bulk.sign_off(mate, [pair for entry in queue() for pair in entry.seen])
    assert len(queue()) == 2
