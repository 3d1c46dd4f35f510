"""One list of scenarios for every adapter, in its real framework, with a scripted model and a real server."""

import json
import os
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from tests.adapters import drivers
from tests.adapters.node_driver import NodeDriver
from tests.adapters.relay import Relay
from tests.scripted_openai import Call, scripted_openai
from tests.support import POSTGRES, Server, bullets, make_agent, new_database, run

pytestmark = pytest.mark.slow

DRIVERS = {
    "openai-agents": drivers.AgentsSdk,
    "pydantic-ai": drivers.PydanticAi,
    "langchain": drivers.LangChain,
    "langgraph": drivers.LangGraph,
    "ai-sdk": partial(NodeDriver, "ai-sdk"),
    "mastra": partial(NodeDriver, "mastra"),
}

LONG_MEMORY = f"{bullets(100)}- The kettle is in the attic\n- The ladder is in the shed\n"
NO_MEMORY = "Your memory cannot be reached right now"
REJECT = """
from memory.services.review import proposals
from memory.services.access import Actor
from memory.services.agents.open_agents import open_agent
agent = open_agent({name!r}, Actor.owner())
proposal = agent.memory.proposals.get()
proposals.reject(agent, proposal.pk, proposal.version, "That was a joke")
"""

_numbers = count()


def call(tool, **arguments):
    return Call(tool, json.dumps(arguments))


def append(line):
    return call("edit_working_memory", append=line)


def store(content):
    return call("store_item", content=content, priority="critical")


def after(action, reply):
    """A reply that the model gives once `action` is done."""

    def act_and_reply():
        action()
        return reply

    return act_and_reply


class Request:
    """What the model was sent."""

    def __init__(self, body):
        def texts(*roles):
            contents = [each["content"] for each in body["messages"] if each["role"] in roles]
            return [
                each if isinstance(each, str) else "".join(part["text"] for part in each) for each in contents
            ]

        self.instructions = "\n".join(texts("system", "developer"))
        self.user_texts = texts("user")
        self.recalled = "".join(text for text in self.user_texts if text.startswith("<recalled_memory>"))
        self.memory = self.instructions + self.recalled
        self.tool_answers = [json.loads(text) for text in texts("tool")]
        self.streams = bool(body.get("stream"))


class Conversation:
    def __init__(self, driver, exits, connect, user, stream):
        self._driver = driver
        self._replies = []
        variables, self._bodies = exits.enter_context(scripted_openai(self._replies))
        self._order = {
            "connect": connect,
            "model": variables["OPENAI_BASE_URL"],
            "conversation": f"chat-{next(_numbers)}",
            "user": user,
            "stream": stream,
        }

    def attempt(self, message, *replies):
        """The model gives the replies, and then says "Done." Returns the requests that it got."""
        start = len(self._bodies)
        self._replies[start:] = [*replies, "Done."]
        self.answer = self._driver.ask(self._order | {"message": message})
        return [Request(body) for body in self._bodies[start:]]

    def say(self, message, *replies):
        requests = self.attempt(message, *replies)
        assert self.answer.get("text") == "Done.", self.answer
        return requests


class Ada:
    """A new agent on the shared server, which a program reaches through a relay."""

    def __init__(self, driver, server, variables, exits):
        self._driver = driver
        self._variables = variables
        self._exits = exits
        self.name = f"ada-{next(_numbers)}"
        self.path = make_agent(Path(variables["WUNDERLAND_AGENTS_DIR"]), self.name)
        self.token = self.command("token", "create", "--agent", self.name).strip()
        self.server = exits.enter_context(closing(Relay(server.url)))

    def command(self, *words):
        return run(*words, env=self._variables).stdout

    def conversation(self, user=None, stream=False, **options):
        connect = {"url": self.server.url, "token": self.token, "optional": False} | options
        return Conversation(self._driver, self._exits, connect, user, stream)


@pytest.fixture(scope="module")
def server(tmp_path_factory, migrated, vocabularies):
    folder = tmp_path_factory.mktemp("scenarios")
    data, database = migrated
    (folder / "agents").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        patch.setenv("WUNDERLAND_AGENTS_DIR", str(folder / "agents"))
        patch.setenv("WUNDERLAND_DATA_DIR", str(shutil.copytree(data, folder / "data")))
        patch.setenv("WUNDERLAND_ENCODING", "cl100k_base")
        patch.setenv("TIKTOKEN_CACHE_DIR", str(vocabularies))
        if database:
            patch.setenv("WUNDERLAND_DATABASE_URL", f"{POSTGRES}/{new_database(database)}")
        variables = dict(os.environ)
        server = Server(folder)
    yield server, variables
    server.stop()


@pytest.fixture(scope="module", params=DRIVERS)
def driver(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        driver = DRIVERS[request.param]()
    yield driver
    driver.stop()


@pytest.fixture
def ada(driver, server):
    with ExitStack() as exits:
        yield Ada(driver, *server, exits)


def test_a_fact_saved_in_one_conversation_arrives_in_the_next(ada):
    before, after_saving = ada.conversation().say("I like tea", append("- Likes tea"))
    assert "Likes tea" not in before.memory
    assert "- Likes tea" in after_saving.instructions

    (request,) = ada.conversation().say("What do I like?")
    assert request.instructions.startswith("You are Ada.")
    assert "- Likes tea" in request.instructions
    assert request.user_texts == ["What do I like?"]


def test_two_users_stay_apart(ada):
    ada.conversation(user="ann+1@example.com/é &x").say("I like tea", append("- Likes tea"))
    ada.conversation(user="bob").say("I like rum", append("- Likes rum"))

    (anns,) = ada.conversation(user="ann+1@example.com/é &x").say("Hi")
    assert "- base" in anns.memory
    assert "Likes tea" in anns.memory
    assert "Likes rum" not in anns.memory
    assert ada.path.read_text() == "- base\n"


def test_two_conversations_at_once_keep_their_own_buffers(ada):
    both_have_asked = threading.Barrier(2, timeout=30)

    def converse(chat, order):
        *_, in_the_run = chat.say("Hi", after(both_have_asked.wait, store(order)))
        (later,) = chat.say("And then?")
        return re.findall(r"order \d+", in_the_run.memory + later.memory)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(converse, ada.conversation(), "order 4711")
        second = pool.submit(converse, ada.conversation(), "order 1234")
    assert first.result() == ["order 4711"] * 2
    assert second.result() == ["order 1234"] * 2


def test_a_follow_up_keeps_its_subject_in_its_own_conversation(ada):
    ada.path.write_text(LONG_MEMORY)
    chat = ada.conversation()
    chat.say("Where is the kettle?")
    assert "attic" not in ada.conversation().say("yes, do that")[-1].memory
    assert "attic" in chat.say("yes, do that")[-1].recalled
    assert "attic" in chat.say("ok", store("order 4711"))[-1].recalled
    assert "attic" in chat.say("and then?")[-1].recalled


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_the_instructions_stay_the_same_and_recalled_lines_stay_out_of_the_history(ada, stream):
    ada.path.write_text(LONG_MEMORY)
    chat = ada.conversation(stream=stream)
    first = chat.say("Where is the kettle?", store("order 4711"))
    second = chat.say("Where is the ladder?", call("buffer_status"))

    assert len({request.instructions for request in first + second}) == 1
    for request in first:
        assert request.user_texts == [request.recalled, "Where is the kettle?"]
        assert "in the attic" in request.recalled
    for request in second:
        assert request.user_texts == ["Where is the kettle?", request.recalled, "Where is the ladder?"]
        assert "in the shed" in request.recalled
        assert "- order 4711" in request.recalled
    assert "Where is the kettle?" in chat.answer["history"]
    assert "in the attic" not in chat.answer["history"]
    assert "in the shed" not in chat.answer["history"]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_message_ticks_once_however_many_requests_it_takes(ada, stream):
    chat = ada.conversation(stream=stream)
    chat.say("Hi", store("a clock"))
    *_, last = chat.say("Well?", call("buffer_status"), call("retrieve_by_type", buffer_type="episodic"))
    assert last.streams == stream
    assert last.tool_answers[-1]["output"]["items"][0]["age_ticks"] == 1


def test_parallel_calls_take_effect_in_order(ada):
    lines = [f"- step {number}" for number in range(6)]
    ada.conversation().say("Hi", [append(line) for line in lines])
    assert ada.path.read_text().splitlines() == ["- base", *lines]


def test_an_update_sent_together_with_a_read_removes_no_line_that_the_model_has_not_seen(ada):
    def another_appends():
        ada.path.write_text("- base\n- Allergic to nuts\n")

    together = [call("read_working_memory"), call("update_working_memory", content="- base\n- Likes tea\n")]
    ada.conversation().say("Hi", after(another_appends, together))
    assert "- Allergic to nuts" in ada.path.read_text()

    ada.conversation().say(
        "Hi", call("read_working_memory"), call("update_working_memory", content="- base\n")
    )
    assert ada.path.read_text() == "- base\n"


def test_the_model_hears_what_is_wrong_with_a_call(ada):
    *_, last = ada.conversation().say("Hi", call("store_item", content="x", colour="red"))
    assert "has no argument" in last.tool_answers[-1]["error"]["message"]


def test_a_rejection_is_heard_in_each_request_of_the_next_run_and_then_no_more(ada):
    ada.command("policy", ada.name, "review")
    chat = ada.conversation()
    *_, last = chat.say("I am a cat", append("- Is a cat"))
    assert last.tool_answers[-1]["output"]["status"] == "pending"
    ada.command("shell", "-c", REJECT.format(name=ada.name))

    requests = chat.say("Hi", call("buffer_status")) + chat.say("Hi again")
    assert [request.memory.count("is rejected. That was a joke") for request in requests] == [1, 1, 0]
    assert "That was a joke" not in chat.answer["history"]


def test_a_run_fails_while_the_server_is_down_unless_the_memory_is_optional(ada):
    chat = ada.conversation()
    chat.say("Hi")
    ada.server.go_away()
    assert chat.attempt("Hi again") == []
    assert chat.answer["error"].startswith("Unavailable")


def test_a_program_starts_without_the_server_and_has_the_memory_once_it_is_back(ada):
    ada.server.go_away()
    chat = ada.conversation(optional=True)
    (request,) = chat.say("Hi")
    assert request.instructions.startswith("You are Ada.")
    assert NO_MEMORY in request.instructions
    assert "without the memory" in chat.answer["warnings"][-1]

    ada.server.come_back()
    first, _ = chat.say("I like tea", append("- Likes tea"))
    assert "- base" in first.instructions
    assert NO_MEMORY not in first.instructions
    assert chat.answer["warnings"] == []
    assert ada.path.read_text() == "- base\n- Likes tea\n"


def test_the_model_hears_that_nothing_was_saved_if_the_server_goes_away_during_a_run(ada):
    chat = ada.conversation(optional=True)
    first, second = chat.say("I like tea", after(ada.server.go_away, append("- Likes tea")))
    assert "- base" in first.instructions
    assert NO_MEMORY in second.instructions
    assert "Nothing was saved" in second.tool_answers[-1]["error"]["message"]
    assert "without the memory" in chat.answer["warnings"][-1]
    assert ada.path.read_text() == "- base\n"


def test_the_model_hears_that_the_outcome_is_not_known_if_the_answer_to_a_call_is_lost(ada):
    def lose_the_answer():
        ada.server.loses_an_answer = True

    *_, last = ada.conversation(optional=True).say(
        "I like tea", after(lose_the_answer, append("- Likes tea"))
    )
    assert "it is not known" in last.tool_answers[-1]["error"]["message"]
    assert ada.path.read_text() == "- base\n- Likes tea\n"


def test_a_model_that_was_not_shown_the_memory_cannot_replace_it(ada):
    chat = ada.conversation(optional=True)
    chat.say("Hi", store("a clock"))
    ada.server.go_away()
    *_, refused, last = chat.say(
        "I like tea",
        after(ada.server.come_back, call("update_working_memory", content="- Likes tea\n")),
        call("retrieve_by_type", buffer_type="episodic"),
    )
    assert "Nothing was saved" in refused.tool_answers[-1]["error"]["message"]
    assert "- base" in refused.instructions
    assert ada.path.read_text() == "- base\n"
    assert last.tool_answers[-1]["output"]["items"][0]["age_ticks"] == 1  # the message ticked late


def test_a_server_that_hangs_is_waited_for_once_and_asked_again_later(ada):
    chat = ada.conversation(optional=True, timeout=1)

    def talk_until_the_memory_arrives():
        deadline = time.monotonic() + 60
        while NO_MEMORY in chat.say("Are you there?")[-1].instructions:
            assert time.monotonic() < deadline
            time.sleep(1)

    talk_until_the_memory_arrives()  # the server's first turn for an agent may take over a second
    ada.server.hangs = True
    *_, last = chat.say("I like tea", append("- Likes tea"))
    assert NO_MEMORY in last.instructions
    assert "Nothing was saved" in last.tool_answers[-1]["error"]["message"]
    assert len(ada.server.unanswered) == 1

    ada.server.hangs = False
    talk_until_the_memory_arrives()


def test_a_bad_token_is_not_an_outage(ada):
    chat = ada.conversation(optional=True, token="wm_wrong")
    assert chat.attempt("Hi") == []
    assert chat.answer["error"].startswith("Unauthorized")

    ada.server.go_away()
    chat.say("Hi")
    ada.server.come_back()
    assert chat.attempt("Hi again") == []
    assert chat.answer["error"].startswith("Unauthorized")
