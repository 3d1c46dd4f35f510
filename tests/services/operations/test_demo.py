from pathlib import Path

import pytest

from memory.models import AgentRecord
from memory.services.operations import demo
from tests.support import open_agent, owner

pytestmark = pytest.mark.django_db


def test_an_example_that_is_kept_keeps_its_shared_memory(root):
    demo.add(owner())
    (root / "example-shop" / ".example").unlink()
    assert open_agent("example-shop").record.shared == ["example-policies"]
    demo.remove(owner())
    assert sorted(AgentRecord.objects.values_list("folder", "example")) == [
        ("example-policies", False),
        ("example-shop", False),
    ]
    assert Path(AgentRecord.objects.get(folder="example-policies").path).exists()
