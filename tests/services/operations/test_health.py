import shutil
from unittest import mock

import pytest

from memory.services.operations import doctor, health

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def fresh_monitor(monkeypatch):
    monkeypatch.setattr(health, "_monitor", health._DamageMonitor())


@pytest.mark.parametrize("folder", ["data", "agents"])
def test_a_full_disk_is_reported(client, root, tmp_path, monkeypatch, folder):
    assert client.get("/healthz").json()["disk"] == "ok"
    assert doctor.diagnose().problems == []
    roomy = shutil.disk_usage(tmp_path)
    full = roomy._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full if path == tmp_path / folder else roomy)
    answer = client.get("/healthz")
    assert answer.status_code == 503
    assert answer.json()["disk"] == "full"
    assert str(tmp_path) not in answer.text
    assert doctor.diagnose().problems == [f"The disk of {tmp_path / folder} is full. Free some space."]


def test_a_monitor_that_asks_often_costs_one_small_query_each_time(
    client, django_assert_num_queries, monkeypatch
):
    monkeypatch.setattr(health, "_SHORTEST_PAUSE_SECONDS", 3600)
    monkeypatch.setattr(health, "_WAIT_SECONDS", 60)
    with mock.patch.object(health, "damage", wraps=health.damage) as check, django_assert_num_queries(20):
        for _ in range(20):
            assert client.get("/healthz").json()["database"] == "ok"
    assert check.call_count == 1
