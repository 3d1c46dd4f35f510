"""What each client loads of a checkout's rules. `make clients` checks the same against the real programs."""

import json

import pytest

from memory.core.errors import InvalidInput
from memory.core.git import Repository
from memory.core.runtimes.rules_imports import claude_imports, gemini_imports
from memory.core.runtimes.rules_survey import Fate
from memory.core.store import discovery
from memory.core.store.catalog import Catalog
from tests.repositories import Repo
from tests.runtimes import add, claude_code, cut_of, snapshot_of, write
from tests.support import bullets, run, run_json

LONG = bullets(1_200)  # 43 KB


@pytest.fixture
def shop(home):
    return Repo.create(home / "code/shop")


def loads(repo, client):
    survey = snapshot_of(repo.path, runtime="rules").runtime.survey
    return next(load for load in survey.loads if load.client_name == client)


def fates(repo, client):
    return [(entry.name, entry.fate) for entry in loads(repo, client).entries]


def memories(repo):
    return snapshot_of(repo.path, runtime="rules").runtime.memories()


def test_imports_are_found_as_each_client_finds_them():
    text = "See @a_b_c.md. and `@code.md`\n\n```\n@fence.md\n```\n\n"
    text += "- **@bold.md** me@example.com\n<!-- @hidden.md -->\n"
    assert claude_imports(text) == [(1, "a_b_c.md"), (7, "bold.md")]
    assert gemini_imports(text) == [(1, "a_b_c.md."), (8, "hidden.md")]


def test_claude_code_loads_each_import_once_with_its_tokens(shop, counter):
    style = bullets(200, "style")
    shop.commit(
        {
            "CLAUDE.md": "@docs/style.md\n@docs/gone.md\n@docs/tests.md\nAsk @alice.\n",
            "docs/style.md": style,
            "docs/tests.md": "@style.md @../CLAUDE.md @deep.md\n",
            "docs/deep.md": "- Deep\n",
            ".claude/rules/api.md": "---\npaths:\n  - api/**\n---\n- Version the API\n",
            "web/CLAUDE.md": "- Use htmx\n",
            "AGENTS.md": "- For others\n",
        }
    )
    load = loads(shop, "claude-code")
    assert [(each.name, each.depth, each.fate) for each in load.entries] == [
        ("CLAUDE.md", 0, Fate.LOADED),
        ("docs/style.md", 1, Fate.LOADED),
        ("docs/gone.md", 1, Fate.NOT_LOADED),
        ("docs/tests.md", 1, Fate.LOADED),
        ("docs/deep.md", 2, Fate.LOADED),
        (".claude/rules/api.md", 0, Fate.CONDITIONAL),
        ("web/CLAUDE.md", 0, Fate.CONDITIONAL),
        ("AGENTS.md", 0, Fate.NOT_LOADED),
    ]
    assert load.entries[1].tokens == counter.count(style.strip())
    assert load.tokens == sum(each.tokens for each in load.entries[:5] if each.tokens)


def test_codex_cuts_an_agents_md_of_43_kb(shop, counter):
    shop.commit({"AGENTS.md": LONG, "api/AGENTS.md": "- Version the API\n"})
    top, nested = loads(shop, "codex").entries
    assert top.fate is Fate.CUT
    assert top.tokens == counter.count(LONG[:32_768])
    assert nested.tokens == 0
    cut = cut_of(snapshot_of(shop.path, runtime="rules"))
    assert cut.text == LONG[:32_768]
    assert cut.dropped_lines[0] == LONG[:32_768].count("\n") + 1
    assert f"and stops in line {cut.dropped_lines[0]}" in top.note


def test_codex_has_one_limit_for_all_files_which_its_config_may_change(shop, home):
    write(home, {".codex/config.toml": "project_doc_max_bytes = 30\n", ".codex/AGENTS.md": LONG})
    shop.commit({"AGENTS.md": f"- {'a' * 17}\n", "api/AGENTS.md": "- first\n- second\n"})
    assert cut_of(snapshot_of(shop.path, "api/AGENTS.md", "rules")).text == "- first\n- "
    assert fates(shop, "codex")[:2] == [("~/.codex/AGENTS.md", Fate.LOADED), ("AGENTS.md", Fate.LOADED)]


def test_an_agents_md_that_was_added_by_itself_has_the_cut_too(shop):
    shop.commit({"AGENTS.md": LONG})
    assert cut_of(snapshot_of(shop.path / "AGENTS.md")).truncated


def test_gemini_reads_the_names_in_its_settings_and_stays_in_the_repository(shop, home):
    write(home, {"private.md": "- Private\n", ".gemini/GEMINI.md": "- Global\n"})
    settings = json.dumps({"context": {"fileName": ["AGENTS.md"]}})
    files = {"GEMINI.md": "@./a.md @../../private.md @a.md\n", "a.md": "@a.md\n", "AGENTS.md": "- Shared\n"}
    shop.commit({**files, ".gemini/settings.json": settings})
    assert fates(shop, "gemini") == [
        ("~/.gemini/GEMINI.md", Fate.LOADED),
        ("AGENTS.md", Fate.LOADED),
        ("GEMINI.md", Fate.LOADED),
        ("a.md", Fate.LOADED),
        ("~/private.md", Fate.NOT_LOADED),
        ("a.md", Fate.LOADED),
    ]


def test_a_link_within_the_repository_is_one_file(shop):
    (shop.path / "CLAUDE.md").symlink_to("AGENTS.md")
    shop.commit({"AGENTS.md": "- Shared\n"})
    assert memories(shop) == ["AGENTS.md"]
    assert [(each.name, each.memory) for each in loads(shop, "claude-code").entries] == [
        ("CLAUDE.md", "AGENTS.md")
    ]


def test_the_page_shows_what_each_client_loads(shop, web):
    shop.commit(
        {"CLAUDE.md": "@docs/<b>.md @docs/style.md\n", "docs/style.md": "- Tabs\n", "AGENTS.md": LONG}
    )
    page = web.get(f"/agents/{add(shop.path, 'rules').id}/").text
    assert "<code>docs/style.md</code>" in page
    assert f"Codex reads 32,768 of {len(LONG):,} bytes" in page
    assert "Gemini CLI finds no instruction file here." in page
    link = web.get("/agents/rules-shop/?memory=docs/style.md", follow=True)
    assert "- Tabs" in link.text


def test_the_page_says_which_client_is_known_only_from_its_source(shop, web):
    shop.commit({"CLAUDE.md": "- Tabs\n", "AGENTS.md": "- Tabs\n", "GEMINI.md": "- Tabs\n"})
    page = web.get(f"/agents/{add(shop.path, 'rules').id}/").text
    assert page.count("read from its source code") == 1


def test_discover_finds_the_rules_of_a_known_project_and_asks_no_git(shop, home, monkeypatch):
    shop.commit({"AGENTS.md": "- Shared\n"})
    claude_code(home, {"MEMORY.md": "- fact\n"})
    monkeypatch.delattr(Repository, "ask")
    assert [each.candidate.id for each in discovery.discover()] == ["claude-shop", "rules-shop"]


def test_rules_are_not_offered_again_when_a_claude_md_joins_them(shop, home):
    shop.commit({"AGENTS.md": "- Shared\n"})
    snapshot_of(shop.path, runtime="rules")
    shop.commit({"CLAUDE.md": "@AGENTS.md\n"})
    assert [each.added for each in discovery.discover()] == [True]
    assert memories(shop) == ["AGENTS.md", "CLAUDE.md"]


def test_a_folder_of_rules_is_not_taken_for_a_folder_of_notes(shop):
    shop.commit({".claude/rules/api.md": "- Version the API\n"})
    with pytest.raises(InvalidInput, match="--runtime rules"):
        discovery.candidate_at(shop.path / ".claude/rules", "markdown-folder")
    assert memories(shop) == ["CLAUDE.md", ".claude/rules/api.md"]


def test_with_no_repository_or_no_git_there_are_no_rules(shop, home, monkeypatch):
    write(home / "plain", {"CLAUDE.md": "- Rule\n"})
    assert discovery.rules_of(home / "plain") is None
    shop.commit({"CLAUDE.md": "- Rule\n"})
    monkeypatch.setenv("PATH", "")
    assert discovery.rules_of(shop.path) is None
    snapshot = snapshot_of(shop.path / "CLAUDE.md")
    assert snapshot.rules_file is None
    assert snapshot.runtime.survey.loads == ()


def test_git_is_not_asked_while_nothing_has_changed(shop, monkeypatch):
    shop.commit({"CLAUDE.md": "- Rule\n"})
    snapshot_of(shop.path, runtime="rules")
    monkeypatch.delattr(Repository, "ask")
    shop.write({"CLAUDE.md": "- Another rule\n"})
    location = Catalog().find("rules-shop")
    location.runtime.refresh()
    assert location.runtime.survey.files["CLAUDE.md"].author == "Ada Example"


def test_the_command_adds_a_checkouts_rules(shop, data):
    shop.commit({"AGENTS.md": LONG})
    assert run("add", shop.path, "--runtime", "rules").stdout == "rules-shop\n"
    [agent] = run_json("agents")
    assert agent["runtime"] == "rules"
