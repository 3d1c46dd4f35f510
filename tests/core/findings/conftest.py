import pytest

from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from tests.support import make_agent


@pytest.fixture
def agent(root):
    make_agent(root)
    return Snapshot.take(Catalog().find("ada"))
