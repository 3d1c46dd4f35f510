import pytest

from memory.core.runtimes.base import Reach
from tests.runtimes import cut_of, notes, openclaw, snapshot_of

SECRET = "tulip-88-garden"


def test_the_middle_goes_and_both_ends_arrive_in_part(home):
    folder = openclaw(home, {"MEMORY.md": notes(100)}, {"agents": {"defaults": {"bootstrapMaxChars": 310}}})
    cut = cut_of(snapshot_of(folder))
    assert len(cut.text) <= 310
    assert cut.text.startswith("- note 1\n")
    assert cut.text.endswith("- note 100")
    assert f"\n{cut.fragment}\n\n[...truncated" in cut.text
    assert f"…\n\n{cut.last_fragment}\n- note {cut.dropped_lines[-1] + 1}\n" in cut.text


@pytest.mark.parametrize(
    "agents",
    [
        "{entries: {work: {bootstrapMaxChars: 500,},}, defaults: {bootstrapMaxChars: 900}} // JSON5",
        "{list: [{id: 'main'}, {id: 'work', bootstrapMaxChars: 500}]}",
    ],
)
def test_an_agents_own_limit_wins(home, agents):
    folder = openclaw(home, {"MEMORY.md": "x"}, f"{{agents: {agents}\n}}", "workspace-work")
    assert cut_of(snapshot_of(folder)).fullest.limit == 500


def test_the_page_is_told_what_the_other_files_use_up(home):
    files = {
        "AGENTS.md": "a" * 700,
        "SOUL.md": "s" * 100,
        "IDENTITY.md": "",
        "USER.md": "u" * 50,
        "MEMORY.md": "m",
    }
    snapshot = snapshot_of(openclaw(home, files, {"agents": {"defaults": {"bootstrapTotalMaxChars": 1000}}}))
    assert cut_of(snapshot).fullest.limit == 150
    assert "AGENTS.md 700, SOUL.md 100, USER.md 50" in snapshot.delivery.reason


def test_with_nothing_left_of_the_total_no_line_arrives(home):
    files = {"AGENTS.md": "a" * 990, "SOUL.md": "", "IDENTITY.md": "", "MEMORY.md": notes(3)}
    cut = cut_of(
        snapshot_of(openclaw(home, files, {"agents": {"defaults": {"bootstrapTotalMaxChars": 1000}}}))
    )
    assert cut.text == ""
    assert cut.dropped_lines == (1, 2, 3)


def test_a_broken_config_is_named_and_not_quoted(home):
    snapshot = snapshot_of(openclaw(home, {"MEMORY.md": "x"}, f"{{token: {SECRET}"))
    assert snapshot.warnings == [
        "~/.openclaw/openclaw.json cannot be read, so the default settings are assumed. "
        "Fix it in a text editor."
    ]
    assert cut_of(snapshot).fullest.limit == 20_000


def test_the_prompt_carries_the_user_file_and_the_memory_but_no_note(home):
    files = {
        "AGENTS.md": "rules",
        "USER.md": "- tea\n",
        "MEMORY.md": "- fact\n",
        "memory/2026-01-02.md": "- note\n",
    }
    snapshot = snapshot_of(openclaw(home, files))
    prompt, _ = snapshot.served()
    assert snapshot.runtime.memories() == ["MEMORY.md", "USER.md", "memory/2026-01-02.md"]
    assert [each.name for each in prompt.memories] == ["USER.md", "MEMORY.md"]
    assert prompt.text == "- tea\n\n- fact\n"


def test_injection_can_be_off(home):
    folder = openclaw(home, {"MEMORY.md": "x"}, {"agents": {"defaults": {"contextInjection": "never"}}})
    assert snapshot_of(folder).delivery.reach is Reach.NEVER


def test_the_memory_is_shown_with_the_condition_of_the_codex_harness(home):
    folder = openclaw(home, {"MEMORY.md": "- x\n", "USER.md": "- y\n"})
    assert "its Codex harness" in snapshot_of(folder).delivery.reason
    assert "Codex" not in snapshot_of(folder, "USER.md").delivery.reason
