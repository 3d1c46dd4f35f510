import json

import pytest

from memory.core.runtimes.wunderland import cut_like_runtime
from memory.core.runtimes.wunderland_projects import clean_id
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from tests.runtimes import snapshot_of, wunderland_project
from tests.support import DATA, make_agent

FINITE = {"infiniteContext": {"enabled": False}}
RUNTIME_CUTS = json.loads((DATA / "runtime-cuts.json").read_text())


def linked(home, default_roots, config, name="chat-shop"):
    make_agent(default_roots[1], name)
    snapshot_of(wunderland_project(home, {"seedId": "seed_shop", **config}))
    return Snapshot.take(Catalog().find(name))


@pytest.mark.parametrize(
    ("name", "config", "injected", "reason"),
    [
        ("chat-shop", {}, False, "infiniteContext.enabled is true"),
        ("chat-shop", {"memory": FINITE}, True, "puts this file in the prompt"),
        ("chat-shop", {"memory": {"enabled": False, **FINITE}}, False, "memory.enabled"),
        ("chat-shop", {"memory": {"cognitiveMechanisms": {}, **FINITE}}, False, "cognitiveMechanisms"),
        ("seed_shop", {"memory": FINITE}, False, "tools are off"),
        ("seed_shop", {"toolAccessProfile": "unrestricted"}, False, "still reach it"),
    ],
)
def test_only_chat_injects_and_not_by_default(home, default_roots, name, config, injected, reason):
    snapshot = linked(home, default_roots, config, name)
    assert snapshot.injected == injected
    assert reason in snapshot.delivery.reason


def test_a_remedy_is_offered_only_if_that_one_change_is_enough(home, default_roots):
    remedy = linked(home, default_roots, {}).delivery.remedy
    assert remedy.setting == (("memory", "infiniteContext", "enabled"), False)
    assert linked(home, default_roots, {"memory": {"enabled": False}}).delivery.remedy is None


def test_a_config_beside_the_memory_counts_for_our_prompt_and_not_for_the_runtimes(default_roots):
    make_agent(default_roots[1], "chat-shop", config={"memory": {"retrievalBudgetTokens": 9000, **FINITE}})
    snapshot = Snapshot.take(Catalog().find("chat-shop"))
    assert not snapshot.injected
    assert "wunderland-memory add" in snapshot.delivery.reason
    assert snapshot.delivery.remedy is None
    assert snapshot.cut(snapshot.text).limit == 200
    assert snapshot.prompt(snapshot.text).persistent.limit == 450


def test_a_linked_projects_config_wins_over_one_beside_the_memory(home, default_roots):
    make_agent(default_roots[1], "chat-shop", config={"displayName": "Beside"})
    assert linked(home, default_roots, {"displayName": "Project"}).name == "Project"


def test_a_linked_project_is_listed_although_the_runtimes_root_is_not_in_use(home, root):
    snapshot = snapshot_of(wunderland_project(home, {}))
    assert (
        snapshot.location.memory_path == home / "Documents/AgentOS/agents/agents/chat-shop/working-memory.md"
    )
    assert snapshot.text.startswith("# Working Memory\n")
    assert snapshot.unheeded_config == ""


def test_the_folder_that_chat_leaves_is_no_second_agent(home, default_roots):
    make_agent(default_roots[0], "seed_shop", None).with_name("agent.db").touch()
    linked(home, default_roots, {})
    assert [location.id for location in Catalog().all()] == ["chat-shop"]


@pytest.mark.parametrize(
    ("name", "cleaned"), [(" a  b--c! ", "a-b-c"), ("会議", "agent"), ("x" * 90, "x" * 80)]
)
def test_ids_are_cleaned_as_the_runtime_cleans_them(name, cleaned):
    assert clean_id(name) == cleaned


@pytest.mark.parametrize("case", RUNTIME_CUTS, ids=lambda case: case["name"])
def test_the_runtime_view_matches_the_runtime(case, counter):
    assert cut_like_runtime(case["text"], case["budget"], counter).text == case["section"]


def test_the_runtime_view_names_the_lines_that_it_drops(counter):
    result = cut_like_runtime("abcde\r\nfghij\r\nklm\r\n", 40, counter)
    assert result.dropped_lines == (2, 3)
    assert result.fragment == "f"
    assert result.fitting_budget == 100
