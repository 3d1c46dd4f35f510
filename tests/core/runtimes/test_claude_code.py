import json

import pytest

from memory.core.runtimes import claude_settings
from memory.core.runtimes.base import Reach
from memory.core.store import discovery
from tests.repositories import Repo
from tests.runtimes import claude_code, cut_of, findings_in, notes, snapshot_of, write


def test_front_matter_and_comment_blocks_are_left_out_but_not_cut(home):
    text = "---\nname: x\n---\n\n# Shop\n<!-- a\nhint -->\n- one <!-- pinned -->\n  <!-- in a list -->\n"
    cut = cut_of(snapshot_of(claude_code(home, {"MEMORY.md": text})))
    assert cut.text == "# Shop\n- one <!-- pinned -->\n  <!-- in a list -->"
    assert cut.ignored_lines == (1, 2, 3, 6, 7)
    assert not cut.truncated


def test_the_meter_has_both_limits_and_tokens(home, counter):
    cut = cut_of(snapshot_of(claude_code(home, {"MEMORY.md": notes(190)})))
    assert [(each.used, each.limit, each.unit) for each in cut.gauges] == [
        (190, 200, "line"),
        (len(notes(190)) - 1, 25_000, "character"),
    ]
    assert cut.percent_used == 95
    assert cut.whole_tokens == counter.count(notes(190).strip())


def test_a_topic_is_read_on_demand_and_never_cut(home):
    snapshot = snapshot_of(claude_code(home, {"MEMORY.md": "", "long.md": notes(300)}), "long.md")
    assert snapshot.delivery.reach is Reach.ON_DEMAND
    assert not cut_of(snapshot).truncated


def test_links_to_no_file_and_topics_with_no_link_are_found(home):
    index = (
        "- [A](a.md#top) and [spaced](<two words.md>)\n"
        "- see b.md, [[c]], and [the web](https://example.invalid/x.md)\n"
        "- [Gone](./gone.md)\n"
        "```\n[code](code.md)\n```\n"
    )
    topics = dict.fromkeys(["a.md", "two words.md", "b.md", "c.md", "team/lost.md"], "- x\n")
    assert findings_in(snapshot_of(claude_code(home, {"MEMORY.md": index, **topics}))) == [
        (None, "The index does not link the topic “team/lost.md”, so the model does not know about it."),
        (3, "This links to “./gone.md”, but there is no such file. Correct or remove the link."),
    ]


def test_only_a_link_that_is_delivered_tells_the_model_of_a_topic(home):
    index = f"<!-- hidden.md -->\n- [A](a.md)\n{notes(199)}- [A](a.md) and [Late](late.md)\n- see [[named]]\n"
    topics = dict.fromkeys(["a.md", "hidden.md", "late.md", "named.md"], "- x\n")
    snapshot = snapshot_of(claude_code(home, {"MEMORY.md": index, **topics}))
    late = "The link to the topic “late.md” is left out of the prompt, so the model does not know about it."
    assert [each for each in findings_in(snapshot) if "topic" in each[1]] == [
        (None, "The index does not link the topic “hidden.md”, so the model does not know about it."),
        (202, late),
        (203, late.replace("late.md", "named.md")),
    ]


def test_a_pin_below_the_cut_is_a_finding(home):
    snapshot = snapshot_of(claude_code(home, {"MEMORY.md": f"{notes(200)}- keep <!-- pinned -->\n"}))
    assert (
        201,
        "This line is pinned, but Claude Code ignores pins and leaves it out of the prompt.",
    ) in findings_in(snapshot)


def test_with_auto_memory_off_the_model_gets_nothing(home):
    folder = claude_code(home, {"MEMORY.md": "- x\n"})
    write(home / ".claude", {"settings.json": json.dumps({"autoMemoryEnabled": False})})
    snapshot = snapshot_of(folder)
    assert snapshot.delivery.reach is Reach.NEVER
    assert snapshot.served()[0].text == ""


def test_hidden_lock_and_staging_files_are_no_memories(home):
    others = dict.fromkeys([".MEMORY.md.lock", ".MEMORY.md.tmp", ".hidden.md", ".git/x.md", "notes.txt"], "x")
    folder = claude_code(home, {"MEMORY.md": "", "a.md": "", **others})
    assert snapshot_of(folder).runtime.memories() == ["MEMORY.md", "a.md"]


INDEX = {"MEMORY.md": "- fact\n"}
USER = ".claude/settings.json"
PROJECT = "code/shop/.claude/settings.json"
LOCAL = "code/shop/.claude/settings.local.json"
OFF = '{"autoMemoryEnabled": false}'
ON = '{"autoMemoryEnabled": true}'
MOVED = '{"autoMemoryDirectory": "~/moved"}'
# Each case has its settings, and the file that keeps the usual folder from the model, if one does.
LAYERS = {
    "off in the project": ({PROJECT: OFF}, PROJECT),
    "off locally": ({PROJECT: ON, LOCAL: OFF}, LOCAL),
    "on again in the project": ({USER: OFF, PROJECT: ON}, None),
    "off by env": ({USER: '{"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}}', LOCAL: ON}, USER),
    "on by env": ({PROJECT: '{"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}}', LOCAL: OFF}, None),
    "moved by the user": ({USER: MOVED}, USER),
    "moved by the project": ({PROJECT: MOVED}, PROJECT),
    "moved locally": ({LOCAL: MOVED}, LOCAL),
    "moved to a relative path": ({USER: '{"autoMemoryDirectory": "moved"}'}, None),
    "off in another project": ({"code/blog/.claude/settings.json": OFF}, None),
}


@pytest.mark.parametrize("case", LAYERS)
def test_each_layer_of_settings_can_switch_the_memory_off_or_move_it(home, case):
    settings, cause = LAYERS[case]
    folder = claude_code(home, INDEX)
    write(home, settings)
    delivery = snapshot_of(folder).delivery
    assert delivery.reach is (Reach.NEVER if cause else Reach.IN_PROMPT)
    assert cause is None or f"~/{cause}" in delivery.reason


@pytest.mark.parametrize("name", ["managed-settings.json", "managed-settings.d/10-memory.json"])
def test_a_policy_overrides_every_other_setting(home, tmp_path, monkeypatch, name):
    monkeypatch.setattr(claude_settings, "POLICY_FOLDER", write(tmp_path / "policy", {name: OFF}))
    folder = claude_code(home, INDEX)
    write(home, {LOCAL: ON})
    assert name in snapshot_of(folder).delivery.reason
    assert not snapshot_of(folder).injected


@pytest.mark.parametrize(("file", "is_the_projects"), [(LOCAL, True), (PROJECT, False)])
def test_a_folder_that_a_project_moved_is_found_but_a_repository_cannot_claim_one(
    home, file, is_the_projects
):
    claude_code(home, {})
    write(home, {file: MOVED})
    moved = write(home / "moved", INDEX)
    [found] = discovery.discover()
    assert found.candidate.name == "Claude Code: shop"
    assert found.candidate.runtime.project == (home / "code/shop" if is_the_projects else None)
    assert discovery.candidate_at(home / "code/shop", "claude-code").runtime.folder == moved
    assert snapshot_of(moved).injected


def test_a_folder_that_no_setting_names_is_shown_with_that_condition(home):
    snapshot = snapshot_of(write(home / "once-moved", INDEX), runtime="claude-code")
    assert "only if autoMemoryDirectory names it" in snapshot.delivery.reason


def test_the_older_memory_of_a_worktree_is_not_delivered(home):
    Repo.create(home / "code/shop").worktree(home / "code/fix")
    delivery = snapshot_of(claude_code(home, INDEX, "code/fix")).delivery
    assert delivery.reach is Reach.NEVER
    assert "~/code/shop" in delivery.reason


@pytest.mark.parametrize(
    ("index", "warning"),
    [
        ("- [Orders](./orders.md)\n", None),
        ("- [Others](back-orders.md)\n", "does not link this topic"),
        (f"{notes(200)}- [Orders](orders.md)\n", "is left out of the prompt"),
    ],
    ids=["linked", "unlinked", "below the cut"],
)
def test_a_topics_own_page_says_if_the_model_is_not_told_of_it(home, web, index, warning):
    snapshot_of(claude_code(home, {"MEMORY.md": index, "orders.md": "- x\n"}))
    page = web.get("/agents/claude-shop/memories/orders.md/").text
    assert "This topic is read on demand" in page
    assert (warning in page) if warning else ("does not know about it" not in page)


FRONT = "---\nname: Orders\ndescription: How orders ship\n---\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{FRONT}\n{FRONT}- x\n", [(6, "second front matter")]),
        (f"{FRONT}- x\n\n{FRONT}- y\n", [(7, "second front matter")]),
        (f'---\nname: ""\nmetadata:\n  type: project\n---\n{FRONT}', [(1, "name is empty"), (6, "second")]),
        ("---\n---\n- x\n", [(1, "front matter is empty")]),
        ("---\nname:\ndescription:\n---\n- x\n", [(1, "name and description are empty")]),
        ("---\nname: Orders\ndescription:\n  How orders ship\n---\n- x\n", []),
        (f"{FRONT}An example:\n```yaml\n{FRONT}```\n", []),
        (f"{FRONT}- x\n\n---\nOwner: Ann\n\n---\n- y\n", []),
        ("---\n- x\n---\n", []),
    ],
)
def test_a_second_or_emptied_front_matter_block_is_a_finding(home, text, expected):
    found = findings_in(snapshot_of(claude_code(home, {**INDEX, "orders.md": text}), "orders.md"))
    found = [each for each in found if "front matter" in each[1]]
    assert [line for line, _ in found] == [line for line, _ in expected]
    for (_, message), (_, words) in zip(found, expected, strict=True):
        assert words in message
