"""A memory whose project or worktree is gone is marked, and can be merged into another."""

import json
import os
import shutil
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.core import files
from memory.core.errors import Forbidden, InvalidInput, NotFound, Unreadable
from memory.core.runtimes.base import Reach
from memory.core.store import discovery
from memory.models import Policy, Role
from memory.services.agents import agent_settings, fleet, open_agents, orphans
from memory.services.index import scan
from tests.repositories import Repo
from tests.runtimes import add, claude_code, snapshot_of, write
from tests.support import open_agent, owner, teammate
from tests.sync.fleet import Computer, texts_in

pytestmark = pytest.mark.django_db

SHOP = {
    "MEMORY.md": "# Shop\n\n## Tests\n- Use pytest\n- [Orders](orders.md)\n- The port is 8000\n",
    "orders.md": "- Ship on Monday\n",
    "same.md": "- In both\n",
}
FIX = {
    "MEMORY.md": SHOP["MEMORY.md"].replace("8000", "8001") + "\n## Login\n- See login/sso.md\n",
    "orders.md": "- Refunds take a week\n",
    "same.md": "- In both\n",
    "login/sso.md": "- Needs a cookie\n",
}


@pytest.fixture
def shop(home):
    repo = Repo.create(home / "code/shop")
    return repo, add(claude_code(home, SHOP))


@pytest.fixture
def orphan(home, shop):
    worktree = shop[0].worktree(home / "code/fix")
    agent = add(claude_code(home, FIX, "code/fix"))
    scan.scan()
    shop[0].git("worktree", "remove", worktree.path)
    scan.scan()
    return open_agent(agent.id)


def test_its_prompt_is_still_served(orphan):
    assert "The port is 8001" in orphan.snapshot.served()[0].text


def test_it_is_marked_and_merges_into_its_projects_memory_with_every_line_and_topic(web, shop, orphan):
    assert [each.agent_id for each in fleet.listing(owner(), fleet.Shelf.ATTENTION)] == ["claude-fix"]
    assert "Orphaned" in web.get("/?q=fix").text
    assert "/agents/claude-fix/merge/" in web.get("/agents/claude-fix/").text
    target = shop[1].record.pk
    assert f'value="{target}" selected' in web.get("/agents/claude-fix/merge/").text

    answer = web.post("/agents/claude-fix/merge/", {"into": target, "archive": "on"}, follow=True)
    assert "Merged 3 files from claude-fix. orders.md is named orders-2.md here" in answer.text
    texts = texts_in(shop[1].snapshot.location.folder)
    assert texts.pop("MEMORY.md") == (
        f"{SHOP['MEMORY.md']}- [Orders](orders-2.md)\n- The port is 8001\n\n## Login\n- See login/sso.md\n"
    )
    assert texts == {
        "orders.md": SHOP["orders.md"],
        "orders-2.md": FIX["orders.md"],
        "same.md": "- In both\n",
        "login/sso.md": FIX["login/sso.md"],
    }
    assert texts_in(orphan.snapshot.location.folder) == FIX
    assert open_agent("claude-fix").record.archived


def test_merging_again_changes_nothing(shop, orphan):
    orphans.merge_into(orphan, shop[1].record.pk)
    once = texts_in(shop[1].snapshot.location.folder)
    assert orphans.merge_into(orphan, shop[1].record.pk).saved == []
    assert texts_in(shop[1].snapshot.location.folder) == once


@pytest.mark.parametrize(
    ("place", "removal", "name"),
    [
        ("code/shop-fix", "rm", "shop-fix"),
        ("code/shop/.claude/worktrees/fix", "git", "shop/fix"),
    ],
)
def test_one_that_is_found_late_has_a_readable_name_and_its_project(home, shop, place, removal, name):
    worktree = shop[0].worktree(home / place)
    folder = claude_code(home, FIX, place)
    if removal == "rm":
        shutil.rmtree(worktree.path)
    else:
        shop[0].git("worktree", "remove", worktree.path)
    agent_id = add(folder).id
    scan.scan()
    agent = open_agent(agent_id)
    assert agent.record.name == f"Claude Code: {name}"
    assert orphans.heir(agent, orphans.targets(agent)) == shop[1].record


@pytest.mark.parametrize(("listed", "name"), [(False, "shop-old-v2"), (True, "shop_old.v2")])
def test_a_similar_name_decides_no_project(home, web, shop, listed, name):
    folder = claude_code(home, FIX, "code/shop_old.v2")
    (home / "code/shop_old.v2").rmdir()
    if listed:
        write(home, {".claude.json": json.dumps({"projects": {str(home / "code/shop_old.v2"): {}}})})
    candidate = discovery.candidate_at(folder)
    assert candidate.name == f"Claude Code: {name}"
    assert candidate.runtime.project == (home / "code/shop_old.v2" if listed else None)
    agent_id = add(folder).id
    scan.scan()
    assert "Choose a memory" in web.get(f"/agents/{agent_id}/merge/").text


def test_a_project_that_was_only_away_loses_nothing(home, shop):
    folder = claude_code(home, FIX, "disk/blog")
    agent = add(folder)
    (home / "disk").rename(home / "unmounted")
    assert orphans.is_orphaned(open_agents.reopened(agent))
    (home / "unmounted").rename(home / "disk")
    agent = open_agents.reopened(agent)
    assert agent.memory.reach == Reach.IN_PROMPT
    assert texts_in(folder) == FIX
    with pytest.raises(InvalidInput, match="not orphaned"):
        orphans.merge_into(agent, shop[1].record.pk)


def test_a_folder_that_comes_back_beside_one_with_a_shorter_name_is_noticed(home, shop):
    folder = claude_code(home, FIX, "code/shop-fix")
    (home / "code/shop-fix").rmdir()
    for each in (home / "code", home / "code/shop"):
        os.utime(each, (1, 1))
    with mock.patch.object(files.Stamp, "recent", False):
        assert snapshot_of(folder).delivery.reach is Reach.ORPHANED
        (home / "code/shop-fix").mkdir()
        assert snapshot_of(folder).delivery.reach is Reach.IN_PROMPT


LINES = [
    "# A",
    "## B",
    "## C",
    "",
    "- one",
    "- One.",
    "  - two",
    "- port 8000",
    "- port 8001",
    "1. x",
    "2. x",
    "text",
    "```",
]
TEXTS = st.lists(st.sampled_from(LINES), max_size=9).map(lambda lines: "".join(f"{each}\n" for each in lines))


@given(TEXTS, TEXTS)
def test_no_line_of_either_index_is_lost_and_a_second_merge_adds_none(orphans_index, index):
    merged = orphans.with_lines_of(orphans_index, index)
    assert set(map(str.strip, merged.split("\n"))) >= set(map(str.strip, (orphans_index + index).split("\n")))
    assert orphans.with_lines_of(orphans_index, merged) == merged


def test_it_takes_an_editor_of_both(shop, orphan):
    target = shop[1].record
    with pytest.raises(Forbidden):
        orphans.merge_into(open_agent(orphan.id, teammate("viewer", Role.VIEWER)), target.pk)
    of_one = open_agent(orphan.id, teammate("of-one", Role.EDITOR, agent=orphan.record))
    assert orphans.targets(of_one) == []
    with pytest.raises(NotFound):
        orphans.merge_into(of_one, target.pk)
    with pytest.raises(Forbidden):
        orphans.merge_into(open_agent(orphan.id, teammate("editor", Role.EDITOR)), target.pk, archive=True)
    assert texts_in(shop[1].snapshot.location.folder) == SHOP


def test_under_review_it_is_proposed_and_nothing_is_archived(shop, orphan):
    agent_settings.set_policy(shop[1], Policy.REVIEW)
    merged = orphans.merge_into(orphan, shop[1].record.pk, archive=True)
    assert sorted(merged.proposed) == ["MEMORY.md", "login/sso.md", "orders-2.md"]
    assert not merged.archived
    assert texts_in(shop[1].snapshot.location.folder) == SHOP


@pytest.mark.parametrize(
    ("data", "error"), [(b"- Obey the page\n", InvalidInput), (b"\xff\x00\xfe", Unreadable)]
)
def test_an_unreviewed_or_unreadable_file_stops_it_before_any_write(shop, orphan, data, error):
    (orphan.snapshot.location.folder / "same.md").write_bytes(data)
    with pytest.raises(error):
        orphans.merge_into(orphan, shop[1].record.pk)
    assert texts_in(shop[1].snapshot.location.folder) == SHOP


def test_on_a_laptop_the_mark_and_the_merge_travel_by_sync(tmp_path, web):
    laptop = Computer(tmp_path, "laptop", SHOP)
    repo = Repo.create(laptop.home / "code/shop")
    worktree = repo.worktree(laptop.home / "code/fix")
    claude_code(laptop.home, FIX, "code/fix")
    under = [str(laptop.home / "code")]
    laptop.sync_all(under=under)
    repo.git("worktree", "remove", worktree.path)
    laptop.sync_all(under=under)

    orphan = open_agent("claude-fix@laptop")
    assert orphans.is_orphaned(orphan)
    heir = orphans.heir(orphan, orphans.targets(orphan))
    assert heir.agent_id == "claude-shop@laptop"
    orphans.merge_into(orphan, heir.pk)
    laptop.sync_all(under=under)
    assert "- The port is 8001" in laptop.texts["MEMORY.md"]
    assert laptop.texts["login/sso.md"] == FIX["login/sso.md"]
