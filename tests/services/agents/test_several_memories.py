"""An added agent, whose runtime writes several files."""

import shutil

import pytest

from memory.core.errors import Forbidden, InvalidInput, NotFound
from memory.models import AuditEntry, Policy, Role, Text
from memory.services.access import as_itself
from memory.services.agents import added_agents, agent_settings, edits, fleet, history, open_agents
from memory.services.history import lines
from memory.services.index import scan
from memory.services.oversight import purges, search
from memory.services.review import bulk, signoff
from memory.services.sessions import calls, explain
from memory.services.writes import write_path
from tests.reviewing import queue
from tests.runtimes import add, claude_code, hermes, notes, openclaw, write
from tests.support import owner, teammate

pytestmark = pytest.mark.django_db
SECRET = "tulip-88-garden"
INDEX = "- [Tests](tests.md)\n- [Deploys](deploys.md)\n"


@pytest.fixture
def folder(home):
    folder = claude_code(
        home, {"MEMORY.md": INDEX, "tests.md": "- run them all\n", "deploys.md": "- on Monday\n"}
    )
    add(folder)
    return folder


def at(memory="", agent="claude-shop"):
    return open_agents.open_agent(agent, owner(), memory)


def waiting():
    scan.scan()
    return [sorted(change.memory.name for change in entry.changes) for entry in queue()]


def revert_all(agent):
    memory = agent.memory
    ids = {row.change_id for row in signoff.net_change(memory).rows}
    signoff.decide(
        [signoff.Choice(agent, memory.baseline.number if memory.baseline else 0, memory.head.number, ids)]
    )


def test_nothing_is_stored_before_it_is_added(home):
    claude_code(home, {"MEMORY.md": f"- password: {SECRET}\n"})
    scan.scan()
    assert len(added_agents.offered(owner())) == 1
    assert not Text.objects.exists()


def test_what_was_there_when_it_was_added_needs_no_review(folder):
    assert waiting() == []
    assert fleet.describe(fleet.listing(owner()).get())["memories"] == ["MEMORY.md", "deploys.md", "tests.md"]


def test_an_edit_a_new_file_and_a_deleted_one_are_one_entry_and_one_sign_off(folder):
    write(folder, {"MEMORY.md": "- [Tests](tests.md)\n- [Style](style.md)\n", "style.md": "- short\n"})
    (folder / "deploys.md").unlink()
    assert waiting() == [["MEMORY.md", "deploys.md", "style.md"]]
    assert bulk.sign_off(owner(), queue()[0].seen) == (1, [])
    assert waiting() == []
    assert at().record.memory_names == ["MEMORY.md", "style.md", "tests.md"]


def test_reverting_a_new_file_removes_it_and_history_can_bring_it_back(folder):
    write(folder, {"style.md": "---\nname: Style\n---\n\n- short\n"})
    revert_all(at("style.md"))
    assert not (folder / "style.md").exists()
    assert waiting() == []
    assert [(each.deleted, each.author) for each in history.versions(at("style.md"))] == [
        (True, "owner"),
        (False, "unknown"),
    ]
    history.restore(at("style.md"), history.numbered(at("style.md"), 1))
    assert (folder / "style.md").read_text().endswith("- short\n")


def test_reverting_a_deleted_file_brings_it_back(folder):
    (folder / "deploys.md").unlink()
    revert_all(at("deploys.md"))
    assert (folder / "deploys.md").read_text() == "- on Monday\n"
    assert waiting() == []


def test_a_file_that_comes_and_goes_leaves_the_inbox(folder):
    write(folder, {"style.md": "- short\n"})
    assert waiting() == [["MEMORY.md", "style.md"]]
    (folder / "style.md").unlink()
    assert waiting() == []


def test_a_secret_in_a_topic_marks_the_agent_and_is_found_and_purged(folder):
    write(folder, {"deploys.md": f"- password: {SECRET}\n"})
    scan.scan()
    assert fleet.listing(owner(), fleet.Shelf.SECRETS).count() == 1
    assert [version.memory.name for version in search.versions_with(owner(), SECRET)] == ["deploys.md"]
    purges.purge(owner(), SECRET)
    assert (folder / "deploys.md").read_text() == "- password: [purged]\n"
    assert not search.in_history(owner(), SECRET)
    assert fleet.listing(owner(), fleet.Shelf.SECRETS).count() == 0


def test_each_memory_has_its_own_history_blame_and_audit_entries(folder):
    agent = write_path.save(at("tests.md"), "- run them all\n- one at a time\n").agent
    assert [line.version.author for line in lines.blame(agent.memory, agent.snapshot.text, [1, 2])] == [
        "unknown",
        "owner",
    ]
    assert history.versions(at()).count() == 1
    assert AuditEntry.objects.last().detail == "tests.md: Version 2 (browser)"


def test_the_agents_policy_holds_for_each_of_its_memories(folder):
    agent_settings.set_policy(at(), Policy.REVIEW)
    assert write_path.save(at("tests.md"), "- none\n").proposal_id
    assert queue()[0].proposal.memory.name == "tests.md"


@pytest.mark.parametrize(
    "name", ["../MEMORY.md", "/etc/x.md", ".hidden.md", "a.txt", "memory.md", "a\0.md", "a//b.md"]
)
def test_no_name_but_a_memorys_is_opened_or_made(folder, name):
    with pytest.raises(NotFound, match="has no memory"):
        open_agents.at_memory(at(), name, may_be_new=True)


def test_why_it_forgot_looks_in_every_memory(folder):
    [answer] = explain.explain(at(), "on monday").answers
    assert answer.agent.memory.name == "deploys.md"
    assert answer.fate == "not_injected"


def test_a_pin_that_the_runtime_removes_is_flagged(folder):
    write_path.save(at("tests.md"), "- run them all <!-- pinned -->\n")
    write(folder, {"tests.md": "- skip them\n"})
    assert "pin_changed" in at("tests.md").memory.waiting_kinds


def test_a_pin_in_a_topic_can_move_to_the_index(folder):
    agent = write_path.save(at("tests.md"), "## Slow ones\n- run at night <!-- pinned -->\n- other\n").agent
    edits.move_pins_to_main(agent, agent.snapshot.version)
    assert at().snapshot.text == f"- Slow ones\n  - run at night <!-- pinned -->\n{INDEX}"
    assert at("tests.md").snapshot.text == "## Slow ones\n- other\n"


def test_no_setting_is_written_for_another_runtime(folder):
    with pytest.raises(InvalidInput, match="Claude Code would ignore"):
        agent_settings.set_limit(at(), 9000)
    assert sorted(path.name for path in folder.iterdir()) == ["MEMORY.md", "deploys.md", "tests.md"]


def test_a_deleted_folder_keeps_its_history_and_comes_back(folder):
    shutil.rmtree(folder)
    scan.scan()
    assert fleet.listing(owner(), fleet.Shelf.DELETED).count() == 1
    revert_all(at("tests.md"))
    assert (folder / "tests.md").read_text() == "- run them all\n"
    assert fleet.listing(owner()).count() == 1


def test_removing_it_forgets_its_texts_and_leaves_its_files(folder):
    with pytest.raises(Forbidden):
        added_agents.remove(open_agents.open_agent("claude-shop", teammate(role=Role.REVIEWER)))
    added_agents.remove(at())
    scan.scan()
    assert not Text.objects.exists()
    assert (folder / "MEMORY.md").read_text() == INDEX
    assert len(added_agents.offered(owner())) == 1


def test_growing_another_file_changes_openclaws_cut(home):
    folder = openclaw(
        home, {"MEMORY.md": notes(50)}, {"agents": {"defaults": {"bootstrapTotalMaxChars": 2000}}}
    )
    assert add(folder).record.lines_cut == 0
    write(folder, {"SOUL.md": "s" * 1500})
    scan.scan()
    assert fleet.listing(owner(), fleet.Shelf.CUT).count() == 1


def test_a_caller_keeps_the_lines_that_its_prompt_left_out_of_another_memory(home):
    folder = openclaw(home, {"MEMORY.md": "- fact\n", "USER.md": notes(600)})
    calls.serve_prompt(as_itself(add(folder)), "")
    call = {"name": "update_working_memory", "input": {"content": "- only this\n"}}
    calls.call_tool(as_itself(at("USER.md", "openclaw")), "", call)
    assert "- note 400\n" in (folder / "USER.md").read_text()


def test_a_save_merges_with_hermes_and_a_removed_entry_is_put_back_whole(home):
    folder = hermes(home, {"MEMORY.md": "Bob\nlikes tea\n§\nUses vim"})
    agent = add(folder)
    write(folder, {"MEMORY.md": "Uses vim\n§\nLives in Porto"})
    write_path.save(agent, f"{agent.snapshot.text}\n\n§\n Has a cat ", base_version=agent.snapshot.version)
    assert (folder / "MEMORY.md").read_text() == "Uses vim\n§\nLives in Porto\n§\nHas a cat"
    agent = at(agent="hermes")
    assert [line.text for line in lines.removed(agent.memory)] == ["Bob", "likes tea"]
    history.put_back(agent, lines.removed(agent.memory).first().pk)
    assert (folder / "MEMORY.md").read_text().startswith("Bob\nlikes tea\n§\nUses vim\n§\n")
