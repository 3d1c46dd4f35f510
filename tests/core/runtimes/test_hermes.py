import pytest

from memory import Agent
from memory.core import files
from memory.core.findings import checks
from memory.core.store import atomic_save
from tests.runtimes import cut_of, hermes, snapshot_of

fcntl = pytest.importorskip("fcntl")


def edit(agent, **arguments):
    return agent.call_tool({"name": "edit_working_memory", "input": arguments})


def messages(snapshot):
    return " ".join(each.message for each in checks.in_text(snapshot, snapshot.text))


def test_room_is_counted_without_duplicates_and_nothing_is_cut(home):
    folder = hermes(home, {"USER.md": "tea\n§\ncoffee\n§\ntea"}, "memory:\n  user_char_limit: 10\n")
    snapshot = snapshot_of(folder, "USER.md")
    cut = cut_of(snapshot)
    assert cut.text == "tea\n§\ncoffee"
    assert cut.fullest.room == -2
    assert not cut.truncated
    assert "Hermes cannot add to it" in messages(snapshot)


def test_a_file_that_hermes_would_refuse_to_change_is_a_finding(home):
    assert "Save the memory to fix this" in messages(snapshot_of(hermes(home, {"MEMORY.md": "a\n\n§\nb"})))


def test_an_append_is_an_entry_and_a_removal_leaves_no_empty_one(home):
    folder = hermes(home, {"MEMORY.md": "one\n§\ntwo"})
    agent = Agent.open(snapshot_of(folder).location.id)
    edit(agent, append="three")
    edit(agent, old="two", new="")
    assert (folder / "MEMORY.md").read_text() == "one\n§\nthree"


def test_an_entry_over_the_limit_is_refused(home):
    folder = hermes(home, {"MEMORY.md": "one"})
    answer = edit(Agent.open(snapshot_of(folder).location.id), append="x" * 2_201)
    assert "split it" in answer["error"]["message"]
    assert (folder / "MEMORY.md").read_text() == "one"


def test_we_take_its_lock_and_leave_the_lock_file(home, monkeypatch):
    monkeypatch.setattr(files, "LOCK_SECONDS", 0.05)
    folder = hermes(home, {"MEMORY.md": "one"})
    location = snapshot_of(folder).location
    with (
        atomic_save.locked(location),
        (folder / "MEMORY.md.lock").open("a+") as theirs,
        pytest.raises(BlockingIOError),
    ):
        fcntl.flock(theirs, fcntl.LOCK_EX | fcntl.LOCK_NB)
    with (folder / "MEMORY.md.lock").open("r") as theirs:
        fcntl.flock(theirs, fcntl.LOCK_EX)
        assert edit(Agent.open(location.id), append="two")["error"]["code"] == "unavailable"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("The deploy key is in\n~/.ssh/deploy", "SSH keys"),
        ("Has a weekly check-in with Ann", "check-in with"),
        ("Works as a 👩\u200d💻", "joiner"),
    ],
)
def test_an_entry_that_its_loader_blocks_is_withheld_with_a_finding(home, entry, cause):
    text = f"Likes tea\n§\n{entry}\n§\nChecks in at nine"
    snapshot = snapshot_of(hermes(home, {"MEMORY.md": text}))
    cut = cut_of(snapshot)
    first, withheld, last = cut.text.split("\n§\n")
    assert (first, last) == ("Likes tea", "Checks in at nine")
    assert withheld.startswith("[Withheld")
    assert cut.ignored_lines == tuple(range(3, 4 + entry.count("\n")))
    assert cut.fullest.used == len(text)
    [finding] = [each for each in checks.in_text(snapshot, text) if "withholds" in each.message]
    assert finding.line == 3
    assert cause in finding.message
