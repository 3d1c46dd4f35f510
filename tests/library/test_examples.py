import json
import os
import subprocess
import sys

import pytest

from tests import doors
from tests.scripted_openai import Call, Refusal, scripted_openai
from tests.support import PROJECT, make_agent, run_json


@pytest.fixture
def remote(root, serve):
    make_agent(root)
    return os.environ | {"WUNDERLAND_URL": serve().url, "WUNDERLAND_TOKEN": doors.new_token()}


def test_the_loop_ticks_once_a_turn_turns_reasoning_off_and_shows_an_errors_body(remote):
    replies = [
        Refusal("Function tools need reasoning_effort 'none' here."),
        Call("edit_working_memory", '{"append": "- Likes tea", "old": "", "new": ""}'),
        Call("store_item", '{"content": "brewing"}'),
        Call("store_item", "{broken"),
        "Noted.",
        "Tea.",
        Refusal("No credit is left."),
    ]
    with scripted_openai(replies) as (model, requests):
        done = subprocess.run(
            [sys.executable, PROJECT / "examples/agent_loop.py"],
            input="I like tea\nWhat do I like?\nAnd now?\n",
            env=remote | model,
            capture_output=True,
            text=True,
        )

    assert done.stdout == "Noted.\nTea.\n"
    assert "answered 400" in done.stderr
    assert "No credit is left." in done.stderr
    assert requests[1]["reasoning_effort"] == "none"
    assert "must be a JSON object" in requests[4]["messages"][-1]["content"]
    system, *earlier, newest = requests[5]["messages"]
    assert system["content"] == "## Persistent Memory\n- base\n- Likes tea\n"
    assert "Active Context" not in json.dumps(earlier)
    assert "## Active Context\n- brewing" in newest["content"]
    assert newest["content"].endswith("What do I like?")
    assert run_json("history", "ada")[0]["source"] == "tool"
    item = doors.command({"name": "retrieve_by_type", "input": {"buffer_type": "episodic"}}, "example-loop")
    assert item["output"]["items"][0]["age_ticks"] == 2
