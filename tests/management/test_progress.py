import pytest
from django.core.management import call_command

from memory.management import progress
from tests.support import make_agent


@pytest.mark.django_db
def test_only_a_long_command_reports_progress_and_only_on_stderr(root, capsys, monkeypatch):
    make_agent(root, "ada")
    make_agent(root, "bob")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3_600)
    call_command("agents", "--json")
    quick = capsys.readouterr()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    call_command("agents", "--json")
    long = capsys.readouterr()
    assert quick.err == ""
    assert long.err.splitlines()[0] == "Reading agents: 0 of 2"
    assert long.out == quick.out
