"""Getting the database ready, and saying plainly when it is not."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.management import call_command
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import Unavailable


def prepare() -> None:
    """Create or migrate the database, if it needs it. Several processes may start at once."""
    try:
        with files.locked(environment().data_dir / "migration"):
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except DatabaseError as error:
        raise Unavailable(
            f"The database {describe()} cannot be opened: {_first_line(error)}. "
            "Check WUNDERLAND_DATA_DIR and DATABASE_URL."
        ) from error


def describe() -> str:
    return f"{connection.settings_dict['NAME']} ({connection.display_name})"


def is_reachable() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return False
    return True


def unavailable(error: OperationalError) -> Unavailable:
    cause = _first_line(error)
    if "locked" in cause:
        return Unavailable("The database is busy: another program is writing to it. Try again in a moment.")
    return Unavailable(f"The database refused: {cause}. Check its disk and permissions, and try again.")


@contextmanager
def reporting_faults() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise unavailable(error) from error


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
