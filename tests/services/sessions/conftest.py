import pytest

from tests.callers import live, local


@pytest.fixture(params=[local, live])
def caller(request):
    """Runs a test twice: through the library, and through the services."""
    return request.param
