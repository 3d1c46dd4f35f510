"""Paths that a repository has lost, on real repositories."""

import os

import pytest

from memory.core.findings import dead_references, standalone_files
from memory.core.findings.kinds import FindingKind
from memory.core.git import Repository
from tests.repositories import Repo
from tests.runtimes import claude_code, snapshot_of

SCRIPT = "scripts/deploy.sh"
GONE = (SCRIPT, "docs/style.md", "docs/two words.md", "jobs/deleted.py", "settings.py", "dist/app.js", ".env")


def body(name):
    return "".join(f"{name}, line {number}\n" for number in range(20))


def made(path, *names):
    return Repo.create(path, {name: body(name) for name in ("README.md", *names)})


def found(file, text=None):
    if text is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    findings, _ = standalone_files.in_file(file)
    return [(each.line, each.message) for each in findings if each.kind is FindingKind.DEAD_REFERENCE]


def removed(path, commit):
    return f"“{path}” was removed in commit {commit[:10]}. Correct or remove the reference."


def renamed(path, new, commit):
    return f"“{path}” was renamed to “{new}” in commit {commit[:10]}. Use the new name."


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A repository, and the commit that removed each of `GONE`."""
    repo = made(tmp_path_factory.mktemp("shop"), *GONE, "app/settings.py", "docs/api.md")
    return repo, repo.commit({**dict.fromkeys(GONE), ".gitignore": "dist/\r\n\r\n.env\r\n*.local.md\r\n"})


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("@docs/style.md", "docs/style.md"),
        ("See [the style](docs/style.md#names).", "docs/style.md"),
        ("See [`docs/style.md`](docs/style.md).", "docs/style.md"),
        ("See [this](docs/two%20words.md).", "docs/two words.md"),
        ("See [the style](/docs/style.md).", "/docs/style.md"),
        ("- Deploy with `scripts/deploy.sh --prod`", SCRIPT),
        ("- Deploy with scripts/deploy.sh.", SCRIPT),
        ("- Generate a release with **./scripts/deploy.sh**", f"./{SCRIPT}"),
        ("- Never run `scripts/deploy.sh` on a Friday", SCRIPT),
        ("- The flags are at scripts/deploy.sh:12", SCRIPT),
        ("- The nightly job is `jobs/deleted.py`", "jobs/deleted.py"),
        ("- Helpers are in `scripts/`", "scripts/"),
        ("- Lint `scripts/*.sh`", "scripts/"),
    ],
)
def test_a_removed_path_is_found_with_its_commit(shop, text, path):
    repo, commit = shop
    assert found(repo.path / "CLAUDE.md", f"# Rules\n\n{text}\n") == [(3, removed(path, commit))]


def test_each_line_of_a_code_block_is_judged_alone(shop):
    repo, commit = shop
    text = "```sh\n# jobs/deleted.py is gone\nbash scripts/deploy.sh\n```\n"
    assert found(repo.path / "CLAUDE.md", text) == [(3, removed(SCRIPT, commit))]


@pytest.mark.parametrize(
    "text",
    [
        "- Put it in `src/example/thing.py`, and/or see docs/api.md",
        "- `scripts/deploy.sh` was removed; CI deploys now",
        "- `scripts/deploy.sh`\n  no longer exists",
        "- There is no `scripts/` folder",
        "- Don't recreate `scripts/deploy.sh`",
        "- Use the Makefile instead of `scripts/deploy.sh`",
        "- Write your notes to `x.md`. The build writes `docs/style.md`",
        "- Read `docs/style.md` if it exists",
        "## Removed\n\n- `scripts/deploy.sh`",
        "<!-- scripts/deploy.sh\n@docs/style.md -->",
        "- Serve `dist/app.js` from `dist/`, with the keys in `.env`",
        "@notes.local.md",
        "- See https://example.com/scripts/deploy.sh and example.com/scripts/deploy.sh",
        "- See [scripts/deploy.sh](https://example.com/x), and [more](example.com/a.md)",
        "- Run `git show v1:scripts/deploy.sh`, or copy host:scripts/deploy.sh",
        "- The route is `/scripts/deploy.sh`, and mine is `~/scripts/deploy.sh`",
        "- Run `$TOOLS/scripts/deploy.sh` or `<package>/scripts/deploy.sh`",
        "- Options are in `settings.py`",
        "- Ask @alice, install @types/node, and mail a@docs/style.md",
        "- Link as [text](url), or [a page](path/to/page.md), or `[a page](page.md)`",
        "- See [the issues](../../issues) and [the other](../other/README.md)",
        "@~/.claude/mine.md",
        "- Keep the plan in @./docs/plan-*.md, by @docs/api.md's rules",
    ],
)
def test_in_doubt_there_is_no_finding(shop, text):
    assert found(shop[0].path / "CLAUDE.md", f"{text}\n") == []


@pytest.mark.parametrize("text", ["@docs/never.md", "See [it](docs/never.md)"])
def test_an_import_or_link_to_nothing_needs_no_history(shop, text):
    message = "“docs/never.md” does not exist. Correct or remove the reference."
    assert found(shop[0].path / "CLAUDE.md", f"{text}\n") == [(1, message)]


def test_a_nested_file_names_paths_from_its_own_folder_or_from_the_top(shop):
    repo, commit = shop
    text = "[a](style.md)\n\n[b](../scripts/deploy.sh)\n\n`scripts/deploy.sh`\n\n[c](api.md)\n"
    assert found(repo.path / "docs/AGENTS.md", text) == [
        (1, removed("style.md", commit)),
        (3, removed(f"../{SCRIPT}", commit)),
        (5, removed(SCRIPT, commit)),
    ]


def test_a_chain_of_renames_is_followed_to_its_end(tmp_path):
    repo = made(tmp_path / "shop", SCRIPT)
    repo.commit({SCRIPT: None, "bin/deploy.sh": body(SCRIPT) + "and more\n"})
    last = repo.commit({"bin/deploy.sh": None, "bin/ship": body(SCRIPT)})
    rules = repo.path / "CLAUDE.md"
    assert found(rules, f"Run `{SCRIPT}`\n") == [(1, renamed(SCRIPT, "bin/ship", last))]
    assert found(rules, f"`{SCRIPT}` heißt jetzt `bin/ship`\n") == []
    last = repo.commit({"bin/ship": None})
    assert found(rules, f"Run `{SCRIPT}`\n") == [(1, removed(SCRIPT, last))]


def test_a_renamed_folder_is_followed_but_not_one_file_of_a_folder_that_was_emptied(tmp_path):
    repo = made(tmp_path / "shop", "lib/a.py", "lib/sub/b.py", "misc/x.py", "misc/y.py", "misc/z.py")
    repo.git("mv", "lib", "source")
    repo.commit({"misc/x.py": None, "misc/y.py": None})
    repo.git("mv", "source", "src")
    repo.git("mv", "misc/z.py", "src/z.py")
    last = repo.commit()
    assert found(repo.path / "CLAUDE.md", "- Code is in lib/\n- Odds are in misc/\n") == [
        (1, renamed("lib/", "src", last)),
        (2, removed("misc/", last)),
    ]


def test_a_deletion_counts_once_it_is_committed_and_not_when_the_file_is_back(tmp_path):
    repo = made(tmp_path / "shop", SCRIPT)
    rules = repo.path / "CLAUDE.md"
    repo.write({SCRIPT: None})
    assert found(rules, f"[Run it]({SCRIPT})\n") == []
    repo.commit()
    assert len(found(rules)) == 1
    repo.write({SCRIPT: "new\n"})
    assert found(rules) == []


def test_a_branch_that_removes_a_path_matters_to_its_own_rules_and_not_to_a_memory(home):
    repo = made(home / "code/shop", SCRIPT)
    repo.commit({"CLAUDE.md": f"Run `{SCRIPT}`\n"})
    memory = claude_code(home, {"MEMORY.md": f"- Run `{SCRIPT}`\n- Or {repo.path / SCRIPT}\n"}) / "MEMORY.md"
    repo.git("switch", "--create", "tidy")
    commit = repo.commit({SCRIPT: None})
    assert found(repo.path / "CLAUDE.md") == [(1, removed(SCRIPT, commit))]
    assert found(memory) == []

    repo.git("switch", "main")
    assert found(repo.path / "CLAUDE.md") == []
    repo.commit({"other.txt": "x"})
    repo.git("merge", "tidy", "--no-edit")
    assert [line for line, _ in found(memory)] == [1, 2]
    assert found(memory)[0] == (1, removed(SCRIPT, commit))


def test_an_older_branch_that_lacks_a_path_says_nothing_of_a_memory(home):
    repo = made(home / "code/shop", SCRIPT)
    repo.commit({SCRIPT: None})
    repo.git("branch", "older")
    repo.commit({SCRIPT: "again\n", "docs/new.md": "new\n"})
    repo.git("switch", "older")
    folder = claude_code(home, {"MEMORY.md": f"- Run `{SCRIPT}`, and read docs/new.md\n"})
    assert found(folder / "MEMORY.md") == []


def test_a_submodule_that_is_not_checked_out_may_have_anything(tmp_path):
    repo = made(tmp_path / "shop")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/kit")
    repo.git("commit", "--message", "Add the kit")
    assert found(repo.path / "CLAUDE.md", "[The kit](vendor/kit/README.md)\n") == []


def test_a_shallow_clone_says_what_it_could_not_check(shop, tmp_path):
    clone = shop[0].clone(tmp_path / "clone", "--depth", "1")
    clone.write({"CLAUDE.md": f"Run `{SCRIPT}`\n\n@docs/style.md\n"})
    findings, gap = standalone_files.in_file(clone.path / "CLAUDE.md")
    assert [each.line for each in findings] == [3]
    assert "git fetch --unshallow" in gap


def test_with_no_repository_or_no_git_nothing_is_said(shop, tmp_path, monkeypatch):
    assert found(tmp_path / "CLAUDE.md", "@docs/style.md\n") == []
    shop[0].write({"CLAUDE.md": "@docs/style.md\n"})
    monkeypatch.setenv("PATH", os.devnull)
    assert standalone_files.in_file(shop[0].path / "CLAUDE.md") == ([], "")


def test_git_is_asked_again_only_after_a_change(home, monkeypatch):
    repo = made(home / "code/shop", SCRIPT)
    repo.commit({SCRIPT: None})
    location = snapshot_of(claude_code(home, {"MEMORY.md": f"- Run `{SCRIPT}`\n"})).location
    assert len(dead_references.of_agent(location)) == 1
    with monkeypatch.context() as patch:
        patch.delattr(Repository, "ask")
        assert len(dead_references.of_agent(location)) == 1
    repo.write({SCRIPT: "back, and not committed\n"})
    assert dead_references.of_agent(location) == {}
