import subprocess
import sys

import pytest

import memory
from memory import BufferClient, NotFound


def test_the_buffer_client_stores_rehearses_retrieves_ticks_and_clears():
    client = BufferClient()
    stored = client.store_item(
        content="meeting at 3pm", buffer_type="verbal", priority="high", tags=["schedule", "today"]
    )
    assert stored["activation"] == 0.75
    assert stored["load"] == 0.14
    assert client.rehearse_item(item_id=stored["item_id"])["activation"] == 1.0
    assert client.retrieve_by_tag(tag="today")["count"] == 1
    assert client.retrieve_by_type("spatial") == {"items": [], "count": 0}
    assert client.buffer_status() == {
        "item_count": 1,
        "capacity": 7,
        "load": 0.14,
        "load_level": "light",
        "full": False,
    }
    assert client.find_interference() == {"interference_pairs": [], "count": 0}
    assert client.consolidation_candidates()["candidates"][0]["content"] == "meeting at 3pm"
    ticked = client.update_working_memory()
    assert ticked["expired_count"] == 0
    assert len(ticked["consolidation_candidates"]) == 1
    client.clear_buffer()
    assert client.buffer_status()["load_level"] == "idle"


def test_importing_the_library_loads_neither_django_nor_a_vocabulary():
    code = "import sys, memory; memory.BufferClient(); print({'django', 'tiktoken'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_unknown_item_is_not_found():
    with pytest.raises(NotFound, match="expired or been evicted"):
        BufferClient().rehearse_item("nope")


def test_a_buffer_on_its_own_cannot_consolidate():
    client = BufferClient()
    with pytest.raises(memory.InvalidInput, match=r"Agent\.open"):
        client.consolidate_item(client.store_item("a", priority="critical")["item_id"])
