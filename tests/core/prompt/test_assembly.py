from memory.core.buffer.model import Buffer
from memory.core.prompt.assembly import active_context


def test_active_context_drops_its_weakest_items_first(counter):
    buffer = Buffer()
    for priority in ("low", "critical", "normal"):
        buffer.store(f"a {priority}\n## item " + "word " * 10, priority=priority)
    active = active_context(buffer.strongest_first, 260, counter)
    assert [line.split()[2] for line in active.text.splitlines()[1:]] == ["critical", "normal"]
    assert active.tokens <= active.limit == 39
    assert not active_context(buffer.strongest_first, active.fitting_budget, counter).dropped
    assert active_context(buffer.strongest_first, active.fitting_budget - 1, counter).dropped
