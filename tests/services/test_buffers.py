from datetime import timedelta

import pytest
from django.utils import timezone

from memory.core import limits
from memory.core.buffer.model import Buffer
from memory.core.errors import InvalidInput, LimitExceeded
from memory.models import LiveBuffer
from memory.services.sessions import buffers
from tests.support import make_agent, open_agent

pytestmark = pytest.mark.django_db


def store(content, session="", **options):
    return buffers.change(open_agent("ada"), session, lambda buffer: buffer.store(content, **options))[0].item


def items(session=""):
    return buffers.load(open_agent("ada"), session).buffer.items


def test_sessions_are_separate_and_items_come_back_exactly(root):
    make_agent(root)
    first, second = store("one", tags=["t"], priority="background"), store("two", "other")
    assert (items("default"), items("other"), items("third")) == ([first], [second], [])


def test_a_buffer_is_dropped_after_24_idle_hours(root):
    make_agent(root)
    store("old")
    LiveBuffer.objects.update(used_at=timezone.now() - timedelta(hours=24, seconds=1))
    assert items() == []
    assert [store("new")] == items()


def test_an_agent_has_a_limited_number_of_sessions(root):
    make_agent(root)
    record = open_agent("ada").record
    LiveBuffer.objects.bulk_create(
        LiveBuffer(agent=record, session=str(n), used_at=timezone.now())
        for n in range(limits.SESSIONS_PER_AGENT)
    )
    with pytest.raises(LimitExceeded, match="1,000 live sessions"):
        store("one more", "new")
    assert store("an old one", "7")


def test_a_lower_capacity_in_the_config_applies_at_once(root):
    make_agent(root)
    for number in range(7):
        store(str(number))
    make_agent(root, config={"workingMemoryBuffer": {"baseCapacity": 5}})
    assert len(items()) == 5
    assert [item.content for item in buffers.change(open_agent("ada"), "", Buffer.tick)[0].evicted] == [
        "0",
        "1",
    ]


def test_a_candidate_is_consolidated_once(root):
    path = make_agent(root, text="## Key Facts\n- a\n\n## Other\n")
    item = store("deploy on\n## Friday", priority="critical")
    buffers.consolidate(open_agent("ada"), "", item.id)
    assert path.read_text() == "## Key Facts\n- a\n- deploy on ## Friday\n\n## Other\n"

    path.write_text("## Key Facts\n- reworded\n")
    buffers.consolidate(open_agent("ada"), "", item.id)
    assert path.read_text() == "## Key Facts\n- reworded\n"


def test_a_weak_item_is_no_candidate(root):
    make_agent(root)
    with pytest.raises(InvalidInput, match="Rehearse it first"):
        buffers.consolidate(open_agent("ada"), "", store("faint").id)
