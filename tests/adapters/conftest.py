import pytest

from tests.scripted_openai import NO_TRACING


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    for name, value in NO_TRACING.items():
        monkeypatch.setenv(name, value)
