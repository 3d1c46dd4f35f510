"""Helpers for the tests of restoring a backup."""

from memory import Agent
from memory.services.operations import restore_backup
from memory.services.oversight import purge_proof


def restore(archive, force=True):
    """Returns the warnings and notes, one to a line."""
    said = []
    said += restore_backup.restore(archive, said.append, force=force).notes
    return "\n".join(said)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def append(line, agent="ada", user=None):
    call = {"name": "edit_working_memory", "input": {"append": line}}
    return Agent.open(agent, user=user).call_tool(call)


def is_stored(text):
    return bool(list(purge_proof.in_database(text, {})))
