from memory.core.runtimes.base import Reach
from tests.runtimes import cut_of, findings_in, gemini, notes, snapshot_of


def test_the_index_is_delivered_whole_by_its_source(home):
    snapshot = snapshot_of(gemini(home, {"MEMORY.md": notes(300)}))
    assert cut_of(snapshot).text == notes(300)
    assert snapshot.delivery.reason.startswith("According to its source code")
    assert snapshot.runtime.project == home / "code/shop"


def test_a_topic_may_be_named_by_its_whole_path(home):
    folder = gemini(home, {"named.md": "- x\n", "lost.md": "- y\n"})
    (folder / "MEMORY.md").write_text(f"- Orders: {folder / 'named.md'}\n")
    assert findings_in(snapshot_of(folder)) == [
        (None, "The index does not link the topic “lost.md”, so the model does not know about it.")
    ]


def test_the_older_index_is_loaded_only_while_there_is_no_other(home):
    folder = gemini(home, {"GEMINI.md": "- x\n"})
    assert snapshot_of(folder, "GEMINI.md").delivery.reach is Reach.IN_PROMPT
    (folder / "MEMORY.md").write_text("- y\n")
    assert snapshot_of(folder, "GEMINI.md").delivery.reach is Reach.ON_DEMAND


def test_it_is_orphaned_once_its_project_is_gone(home):
    folder = gemini(home, {"MEMORY.md": "- x\n"})
    (home / "code/shop").rmdir()
    snapshot = snapshot_of(folder)
    assert snapshot.delivery.reach is Reach.ORPHANED
    assert snapshot.name == "Gemini CLI: shop"
