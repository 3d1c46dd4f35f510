"""What docs/reference.md calls public keeps working. Mend a failure in the code, not in the data file."""

import argparse
import json

import pytest

from tests.releases.promises import broken_promises
from tests.releases.record import current_surface
from tests.releases.surface import command_of, keys_of, signature_of
from tests.support import DATA

pytestmark = pytest.mark.sqlite  # none of it depends on the database, so once is enough

RELEASED = json.loads((DATA / "releases/surface-0.1.0.json").read_text())


def test_the_released_surface_is_still_there(tmp_path):
    broken = broken_promises(RELEASED, current_surface(tmp_path))
    assert not broken, "\n".join(broken)


def after_changing_a_function_to(function):
    released = signature_of(lambda url, token, session="default": None)
    return broken_promises(released, signature_of(function), "connect")


@pytest.mark.parametrize(
    "function",
    [
        lambda url, token, session="default", retries=0: None,
        lambda url, token, session="default", *, retries=0, **options: None,
        lambda url, token=None, session="default": None,
    ],
)
def test_a_function_may_accept_more(function):
    assert after_changing_a_function_to(function) == []


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda url, token: None, "session is gone"),
        (lambda url, key, session="default": None, "token is gone"),
        (lambda token, url, session="default": None, "url > position: was 0, is 1"),
        (lambda url, token, retries=0, session="default": None, "session > position: was 2, is 3"),
        (lambda url, token, *, session="default": None, "session > position is gone"),
        (lambda url, /, token, session="default": None, "url > by_name is gone"),
        (lambda url, token, session="main": None, "session > default: was 'default', is 'main'"),
        (lambda url, token, session: None, "session > required: was False, is True"),
        (lambda url, token, session="default", *, agent: None, "agent is new and required"),
    ],
)
def test_a_change_that_could_break_a_call_is_reported(function, complaint):
    assert complaint in "\n".join(after_changing_a_function_to(function))


def command_with(*arguments, required=()):
    parser = argparse.ArgumentParser(add_help=False)
    for argument in arguments:
        parser.add_argument(argument)
    for flag in required:
        parser.add_argument(flag, required=True)
    return command_of("restore", parser)


def test_a_command_may_gain_an_optional_flag():
    assert broken_promises(command_with("agent"), command_with("agent", "--note")) == []


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        (command_with("agent", "version", "--message"), "--note is gone"),
        (command_with("version", "agent", "--note"), "AGENT > position: was 0, is 1"),
        (command_with("agent", "version", "--note", required=["--why"]), "--why is new and required"),
    ],
)
def test_a_change_that_could_break_a_script_is_reported(changed, complaint):
    assert complaint in "\n".join(broken_promises(command_with("agent", "version", "--note"), changed))


def test_an_answer_may_gain_a_key_and_not_lose_one():
    released = keys_of({"items": [{"id": 1}]})
    assert broken_promises(released, keys_of({"items": [{"id": 1, "name": ""}], "count": 1})) == []
    assert broken_promises(released, keys_of({"items": [{"key": 1}]}), "agents") == [
        "agents: items.id is gone"
    ]


def test_a_route_may_come_and_not_go():
    assert broken_promises(["/inbox/"], ["/inbox/", "/new/"]) == []
    assert broken_promises(["/inbox/"], ["/new/"], "routes") == ["routes: /inbox/ is gone"]


@pytest.mark.parametrize(("bound", "wider", "narrower"), [("minimum", 0, 2), ("maximum", 500, 100)])
def test_a_bound_may_widen_and_not_narrow(bound, wider, narrower):
    released = {"minimum": 1, "maximum": 200}
    assert broken_promises(released, released | {bound: wider}) == []
    assert broken_promises(released, released | {bound: narrower}) != []
