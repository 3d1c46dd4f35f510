import json
import os
import sqlite3
from contextlib import closing

import pytest

from tests.support import bullets, make_agent, run, run_json


@pytest.mark.sqlite
def test_a_database_at_the_first_migration_opens_whole_and_its_index_is_rebuilt(root, data):
    path = make_agent(root)
    run("write", "ada", stdin=bullets(60))
    os.utime(path, (0, 0))  # old enough that a read trusts the index
    call = json.dumps({"name": "read_working_memory"})
    history = run_json("history", "ada")
    read = run("tool", "ada", stdin=call).stdout
    assert json.loads(read)["output"]["dropped_lines"]

    run("migrate", "memory", "0001")
    with closing(sqlite3.connect(data / "memory.sqlite3")) as database, database:
        database.execute("UPDATE memory_agentrecord SET fingerprint = 'of an earlier edition'")

    assert run("tool", "ada", stdin=call).stdout == read
    assert run_json("history", "ada") == history
