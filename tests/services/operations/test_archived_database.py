import pytest
from django.db import connection

from memory.services.operations import archived_database

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("no_schema_left")]


@pytest.mark.sqlite
def test_the_tables_made_for_a_copy_of_postgresql_are_those_that_the_migrations_make(tmp_path):
    """SQLite itself is asked, since Django's introspection cannot parse every generated column."""
    questions = [
        "SELECT type, name FROM sqlite_master WHERE type != 'index'",
        """SELECT t.name, c.name, c.type, c."notnull", c.pk, c.hidden
            FROM sqlite_master t, pragma_table_xinfo(t.name) c WHERE t.type = 'table'""",
        """SELECT t.name, k."from", k."table", k."to"
            FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'""",
        """SELECT t.name, i."unique", i.partial, (SELECT group_concat(name) FROM pragma_index_info(i.name))
            FROM sqlite_master t, pragma_index_list(t.name) i WHERE t.type = 'table'""",
    ]

    def shape():
        with connection.cursor() as cursor:
            return [set(cursor.execute(question).fetchall()) for question in questions]

    archived_database.create_tables(tmp_path / "copy")
    with archived_database.in_place_of_ours(tmp_path / "copy"):
        made = shape()
    assert all(made)
    assert made == shape()
