import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory import BufferClient, InvalidInput
from memory.core.buffer.kinds import BufferType, Priority
from memory.core.buffer.model import Buffer
from memory.core.buffer.parameters import Tuning
from tests.support import DATA

TRACES = [json.loads(line) for line in (DATA / "buffer-traces.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("trace", TRACES)
def test_every_step_of_a_recorded_trace_is_reproduced(trace):
    assert trace
    client = BufferClient()
    ids = {}
    for step in trace:
        match step["op"]:
            case "store":
                stored = client.store_item(
                    step["content"], step["buffer_type"], step["priority"], step["tags"]
                )
                ids[step["content"]] = stored["item_id"]
            case "rehearse":
                client.rehearse_item(ids[step["content"]])
            case "remove":
                client.remove_item(ids[step["content"]])
            case "tick":
                client.tick_buffer()
            case other:
                pytest.fail(f"The trace has an unknown step: {other}")
        items = [item for kind in BufferType for item in client.retrieve_by_type(kind)["items"]]
        names = {item_id: content for content, item_id in ids.items()}
        pairs = [
            sorted(map(names.get, pair["item_ids"]))
            for pair in client.find_interference()["interference_pairs"]
        ]
        candidates = [item["content"] for item in client.consolidation_candidates()["candidates"]]
        after = step["after"]
        assert client.buffer_status()["capacity"] == after["capacity"]
        assert {item["content"]: item["activation"] for item in items} == pytest.approx(after["activation"])
        assert sorted(candidates) == sorted(after["candidates"])
        assert sorted(pairs) == sorted(map(sorted, after["pairs"]))


def test_an_item_at_exactly_the_threshold_is_a_candidate():
    buffer = Buffer()
    buffer.store("a", priority="critical", tags=["t"])
    buffer.tick()
    buffer.tick()
    item = buffer.store("b", tags=["t"]).item
    assert buffer.rehearse(item.id).item in buffer.candidates  # 0.5 + 0.3 reaches 0.8


def test_items_whose_gap_is_exactly_the_threshold_do_not_interfere():
    buffer = Buffer()
    item = buffer.store("a", tags=["t"]).item
    buffer.rehearse(item.id)
    buffer.store("b", priority="background", tags=["t"])
    assert buffer.pairs == []  # 0.8 - 0.1 is not less than 0.7


@pytest.mark.parametrize(
    ("base", "openness", "conscientiousness", "slots"),
    [
        (7, "0.6", "0.6", 7),
        (7, "0.61", "0", 8),
        (7, "0", "0.9", 6),
        (7, "1", "1", 7),
        (9, "1", "0", 9),
        (5, "0", "1", 5),
    ],
)
def test_personality_moves_the_capacity_within_five_to_nine(base, openness, conscientiousness, slots):
    assert Buffer(Tuning(base, Fraction(openness), Fraction(conscientiousness))).capacity == slots


def test_two_tags_on_the_same_items_are_one_chunk():
    buffer = Buffer()
    buffer.store("a", tags=["x", "y"])
    buffer.store("b", tags=["x", "y"])
    buffer.store("c")
    buffer.store("d")
    assert buffer.capacity == 8


def test_the_weakest_is_evicted_and_named_even_if_it_is_the_newcomer():
    client = BufferClient()
    for number in range(7):
        client.store_item(f"item {number}")
    assert [item["content"] for item in client.store_item("faint", priority="low")["evicted"]] == ["faint"]
    assert [item["content"] for item in client.store_item("equal")["evicted"]] == ["item 0"]
    assert client.buffer_status()["load_level"] == "overloaded"


def test_an_item_expires_by_age_when_nothing_decays():
    buffer = Buffer(Tuning(decay=Fraction(0), max_age=3))
    item = buffer.store("a").item
    assert buffer.ticks_left(item) == 3
    assert len(buffer.tick().expired) == 0
    assert len(buffer.tick().expired) == 0
    assert len(buffer.tick().expired) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"content": " "}, "not blank"),
        ({"content": 7}, "must be text"),
        ({"content": "a" * 4001}, "4,000 characters"),
        ({"content": "a\0"}, "NUL"),
        ({"content": "a", "tags": "today"}, "a list"),
        ({"content": "a", "tags": [str(number) for number in range(33)]}, "32 tags"),
        ({"content": "a", "priority": "urgent"}, "critical, high"),
        ({"content": "a", "buffer_type": "visual"}, "verbal, spatial"),
    ],
)
def test_a_bad_item_is_refused_with_the_cause(arguments, cause):
    client = BufferClient()
    with pytest.raises(InvalidInput, match=cause):
        client.store_item(**arguments)
    assert client.buffer_status()["item_count"] == 0


STEPS = st.tuples(
    st.sampled_from(["store", "store", "store", "rehearse", "remove", "tick"]),
    st.sampled_from(Priority),
    st.lists(st.sampled_from("abcde"), max_size=2),
    st.integers(0, 11),
)


@given(st.integers(5, 9), st.lists(STEPS, min_size=15, max_size=60))
def test_the_buffer_never_exceeds_its_capacity(base, steps):
    buffer = Buffer(Tuning(base))
    for action, priority, tags, at in steps:
        if action == "store":
            buffer.store("item", priority=priority, tags=tags)
        elif action == "tick":
            buffer.tick()
        elif buffer.items:
            getattr(buffer, action)(buffer.items[at % len(buffer.items)].id)
        assert len(buffer.items) <= buffer.capacity <= base + 3
        for item in buffer.items:
            assert 0 < item.activation <= 1
