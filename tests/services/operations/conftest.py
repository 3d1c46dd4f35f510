import pytest
from django.core.management import call_command
from django.db import connection

from memory.services import database_copies


@pytest.fixture
def no_schema_left(transactional_db):
    """Drops the schemas that a restore keeps, which would make a later test's purge incomplete."""
    yield
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            for kept in database_copies.of_restores():
                if kept.startswith("the schema"):
                    cursor.execute(f"DROP SCHEMA {kept.split()[-1]} CASCADE")


@pytest.fixture
def archive(root, tmp_path):
    return tmp_path / "backup.zip"


@pytest.fixture
def new_machine(tmp_path, monkeypatch, settings):
    """Moves to other folders, another secret key and an empty database, and returns the new folder."""

    def move():
        new = tmp_path / "new"
        for name, folder in {
            "HOME": "home",
            "WUNDERLAND_AGENTS_DIR": "agents",
            "WUNDERLAND_DATA_DIR": "data",
        }.items():
            (new / folder).mkdir(parents=True)
            monkeypatch.setenv(name, str(new / folder))
        settings.SECRET_KEY = "another machine's"
        call_command("flush", interactive=False)
        return new

    return move
