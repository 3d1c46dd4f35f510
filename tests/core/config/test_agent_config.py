import json
from fractions import Fraction

import pytest

from memory.core.config import agent_config
from memory.core.errors import Unreadable
from tests.support import SAVED


@pytest.fixture
def path(tmp_path):
    return tmp_path / "agent.config.json"


def load(path, source):
    path.write_text(source if isinstance(source, str) else json.dumps(source))
    return agent_config.load(path)


@pytest.mark.parametrize(
    ("name", "warning"),
    [("clean", ""), ("comment-and-comma", "comments"), ("utf16-bom", "UTF-16"), ("utf8-bom", "BOM")],
)
def test_a_config_reads_the_same_however_it_was_saved(name, warning):
    loaded = agent_config.load(SAVED / f"{name}.json")
    assert loaded.name == "Café Desk"
    assert loaded.template == "## Client Profile\n\n## Open Tasks\n"
    assert loaded.problems == ()
    assert bool(loaded.deviations) == bool(warning)
    assert warning in "".join(loaded.deviations)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("cut-short", "at line "), ("template-not-text", "workingMemoryTemplate in agent.config.json")],
)
def test_a_broken_saved_config_names_the_cause(name, cause):
    assert cause in agent_config.load(SAVED / f"{name}.json").problems[0]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('{\n  /* a\n remark */ "a": 1 "b": 2}', "line 3, column 19"),
        ('{"a": NaN}', "line 1, column 7"),
        ("", "line 1, column 1"),
        ("[]", "one JSON object"),
        ("[" * 100_000, "more than 64 levels"),
        ('{"a": ' + "9" * 5000 + "}", "too long"),
        (" " * 1024 * 1025, "1 MiB"),
        ('{"memory": {"retrievalBudgetTokens": true}}', "whole number"),
        ('{"memory": {"retrievalBudgetTokens": 1e999}}', "whole number"),
        ('{"workingMemoryBuffer": {"decay": 2}}', "workingMemoryBuffer.decay"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_a_problem_that_names_the_cause(path, source, cause):
    assert cause in load(path, source).problems[0]


def test_only_allowed_keys_are_kept(path):
    loaded = load(path, {"agentName": "Ada", "secrets": {"key": "hunter2"}, "bio": {"key": "hunter2"}})
    assert loaded.name == "Ada"
    assert "hunter2" not in repr(loaded)


def test_traits_and_tuning_are_read_exactly(path):
    tuning = load(
        path, {"hexacoTraits": {"openness": 0.9}, "workingMemoryBuffer": {"decay": 0.1, "baseCapacity": 5}}
    ).tuning
    assert tuning.slots == 6
    assert tuning.decay == Fraction(1, 10)


def test_a_string_may_hold_what_looks_like_a_comment(path):
    loaded = load(path, {"bio": 'https://example.invalid /* ", } */'})
    assert loaded.description == 'https://example.invalid /* ", } */'
    assert loaded.deviations == ()


def test_setting_a_value_leaves_every_other_character(path):
    source = '{\r\n  "n": 1.50, // why\r\n  "memory": {"retrievalBudgetTokens": 10, "x": "\\u00e9"}\r\n}\r\n'
    path.write_bytes(source.encode())
    agent_config.set_value(path, agent_config.BUDGET_KEY, 8000)
    assert path.read_bytes().decode() == source.replace(": 10,", ": 8000,")


def test_a_new_key_is_written_as_the_runtime_would_write_it(path):
    agent_config.set_value(path, agent_config.TEMPLATE_KEY, "## A\n")
    agent_config.set_value(path, agent_config.BUDGET_KEY, 8000)
    expected = {"workingMemoryTemplate": "## A\n", "memory": {"retrievalBudgetTokens": 8000}}
    assert path.read_text() == json.dumps(expected, indent=2) + "\n"


@pytest.mark.parametrize("source", ['{"a": 1, // one, two\n}', '{"a": 1 // one, two\n}', '{"a": 1 /* } */}'])
def test_a_new_key_goes_after_a_comment(path, source):
    path.write_text(source)
    agent_config.set_value(path, agent_config.BUDGET_KEY, 8000)
    assert agent_config.load(path).budget == 8000


def test_a_broken_config_is_not_written_to(path):
    path.write_text('{"a": ')
    with pytest.raises(Unreadable, match="line 1"):
        agent_config.set_value(path, agent_config.BUDGET_KEY, 8000)
    assert path.read_text() == '{"a": '
