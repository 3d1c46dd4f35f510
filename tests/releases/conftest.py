import pytest

from tests.releases.installation import installed

_SOURCES = [
    pytest.param(source, id=f"{source}-on-{database}", marks=getattr(pytest.mark, database))
    for database in ("sqlite", "postgres")
    for source in ("folder", "archive")
]


@pytest.fixture(scope="package", params=_SOURCES)
def source(request):
    return request.param


@pytest.fixture(scope="package")
def opened(source, tmp_path_factory):
    """Shared by the tests that change nothing that another looks at."""
    with installed(tmp_path_factory.mktemp("opened"), source) as installation:
        installation.listed = installation.json("agents")
        installation.rows = installation.count_rows()  # before the server sends off the notifications
        installation.serve()
        yield installation


@pytest.fixture(scope="package")
def in_use(source, tmp_path_factory):
    """Shared by the tests that write. Each keeps to lines of its own, so that any order works."""
    with installed(tmp_path_factory.mktemp("in-use"), source) as installation:
        installation.serve()
        yield installation
