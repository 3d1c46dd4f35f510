import json

import pytest

from memory.core.runtimes.projects import clean_id
from memory.core.runtimes.wunderland import cut_like_runtime
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from tests.support import DATA, make_agent

RUNTIME_CUTS = json.loads((DATA / "runtime-cuts.json").read_text())


@pytest.mark.parametrize(
    ("name", "config", "injected", "reason"),
    [
        ("chat-shop", {}, True, "injects"),
        ("chat-shop", {"memory": {"enabled": False}}, False, "memory.enabled"),
        ("chat-shop", {"memory": {"cognitiveMechanisms": {}}}, False, "cognitiveMechanisms"),
        ("seed", {}, False, "tools are off"),
        ("seed", {"toolAccessProfile": "unrestricted"}, False, "still reach it"),
    ],
)
def test_the_runtime_injects_only_for_chat(default_roots, name, config, injected, reason):
    make_agent(default_roots[1], name, config=config)
    delivery = Snapshot.take(Catalog().find(name)).delivery
    assert delivery.injected == injected
    assert reason in delivery.reason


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
