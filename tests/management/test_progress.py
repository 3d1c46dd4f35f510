import pytest
from django.core.management import call_command

from memory.management import progress
from tests.support import make_agent


@pytest.mark.django_db
def test_only_a_long_command_says_how_far_it_has_got_and_never_among_its_results(root, capsys, monkeypatch):
    make_agent(root, "ada"), make_agent(root, "bob")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 3_600)
    call_command("agents", "--json")
    quick = capsys.readouterr()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    call_command("agents", "--json")
    long = capsys.readouterr()
    assert (quick.err, long.err.splitlines()[0], long.out) == ("", "Reading agents: 0 of 2", quick.out)
