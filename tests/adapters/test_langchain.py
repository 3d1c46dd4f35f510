"""What the shared scenarios leave out for LangChain: threads, interrupts, graphs and other middleware."""

import asyncio
import threading
import uuid

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.chat_models import BaseChatModel
from langchain.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain.tools import tool
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from memory import Agent, AsyncAgent, InvalidInput
from memory.adapters import langchain as adapter
from memory.adapters.langchain import memory_middleware
from tests.support import bullets, make_agent

THREAD = {"configurable": {"thread_id": "s"}}
QUESTION = {"messages": "Where is the kettle?"}
STATUS = ("buffer_status", {})


class Model(BaseChatModel):
    """Each step is a list of calls, or an error to raise. After the last step it says "Done."."""

    steps: list = []
    requests: list = []

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.requests.append(messages)
        step = self.steps.pop(0) if self.steps else []
        if isinstance(step, Exception):
            raise step
        calls = [{"name": name, "args": arguments, "id": uuid.uuid4().hex} for name, arguments in step]
        message = AIMessage("" if calls else "Done.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def saw(self, text):
        """For each request, whether the memory in it had the text."""
        return [
            any(text in each.text for each in request if each.type == "system" or "<recalled_" in each.text)
            for request in self.requests
        ]


def store(content):
    return "store_item", {"content": content, "priority": "critical"}


def append(line):
    return "edit_working_memory", {"append": line}


@pytest.fixture
def path(root):
    return make_agent(root, text=f"{bullets(100)}- The kettle is in the attic\n")


@pytest.fixture
def memory(path):
    return Agent.open("ada")


@pytest.fixture
def ticks(memory):
    """A function that counts the ticks of the session `s`."""
    buffer = memory.for_session("s").buffer
    item = buffer.store_item("a clock", priority="critical")["item_id"]
    return lambda: buffer.retrieve_item(item)["age_ticks"]


@pytest.mark.parametrize("thread_id", ["chat-7", 0, uuid.UUID(int=7), "x" * 300])
def test_the_thread_is_the_session_even_without_a_checkpointer(memory, thread_id):
    model = Model(steps=[[store("order 4711")]])
    agent = create_agent(model, middleware=[memory_middleware(AsyncAgent(memory))])
    for each in (thread_id, "another", thread_id):
        agent.invoke(QUESTION, {"configurable": {"thread_id": each}})
    assert model.saw("order 4711") == [False, True, False, True]


def test_a_run_without_a_thread_has_a_session_of_its_own(memory):
    model = Model(steps=[[store("order 4711")]])
    agent = create_agent(model, middleware=[memory_middleware(memory)])
    same_message = {"messages": [HumanMessage("Hi", id="1")]}
    agent.invoke(same_message)
    agent.invoke(same_message)
    assert model.saw("order 4711") == [False, True, False]
    assert memory.buffer.buffer_status()["item_count"] == 0


@pytest.mark.parametrize("config", [None, THREAD])
def test_a_new_session_takes_its_subject_from_the_history(memory, config):
    model = Model()
    history = [("user", "Where is the kettle?"), ("assistant", "Shall I look?"), ("user", "yes, do that")]
    create_agent(model, middleware=[memory_middleware(memory)]).invoke({"messages": history}, config)
    assert model.saw("attic") == [True]


def test_the_runs_context_names_the_user_and_the_session(memory):
    middleware = memory_middleware(
        memory, user=lambda run: run.context["user"], session=lambda run: run.context["chat"]
    )
    agent = create_agent(Model(steps=[[store("order 4711")]]), middleware=[middleware])
    agent.invoke(QUESTION, THREAD, context={"user": "ann", "chat": "c"})
    assert "order 4711" in memory.for_user("ann").for_session("c").build_prompt().text
    with pytest.raises(InvalidInput, match="user"):
        agent.invoke(QUESTION, THREAD, context={"user": None, "chat": "c"})


def test_content_may_be_blocks(memory):
    model = Model()
    cached = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    agent = create_agent(model, system_prompt=SystemMessage([cached]), middleware=[memory_middleware(memory)])
    picture = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    agent.invoke({"messages": [HumanMessage(["Look.", picture, {"type": "text", "text": "The kettle?"}])]})
    assert model.saw("attic") == [True]
    own, ours = model.requests[0][0].content
    assert own == cached
    assert ours["text"].startswith("You have a memory")


def test_a_run_that_resumes_in_another_process_has_its_message_and_ticks_once(memory, ticks):
    model = Model(steps=[[append("- Likes tea")]])
    checkpointer = InMemorySaver()

    def agent():
        adapter._runs.clear()  # as in a new process
        middleware = [memory_middleware(memory), HumanInTheLoopMiddleware({"edit_working_memory": True})]
        return create_agent(model, middleware=middleware, checkpointer=checkpointer)

    assert agent().invoke(QUESTION, THREAD)["__interrupt__"]
    agent().invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert model.saw("attic") == [True, True]
    assert "- Likes tea" in memory.build_prompt(query="tea").text
    assert ticks() == 1
    assert "attic" not in repr(list(checkpointer.list(THREAD)))


def test_a_call_that_a_person_rejects_is_not_made_and_the_others_are(memory, path):
    path.write_text("- base\n")
    model = Model(steps=[[append("- one"), append("- two"), append("- three")]])
    middleware = [memory_middleware(memory), HumanInTheLoopMiddleware({"edit_working_memory": True})]
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    agent.invoke(QUESTION, THREAD)
    decisions = [{"type": "reject"}, {"type": "approve"}, {"type": "approve"}]
    agent.invoke(Command(resume={"decisions": decisions}), THREAD)
    assert path.read_text() == "- base\n- two\n- three\n"


def test_calls_that_arrive_out_of_order_take_effect_in_order(memory, path, monkeypatch):
    monkeypatch.setattr(adapter, "_SECONDS_TO_ARRIVE", 30)
    second_is_done = threading.Event()

    @wrap_tool_call
    def delay_the_first(request, handler):
        if request.tool_call["args"]["append"] == "- one":
            second_is_done.wait(0.3)
        answer = handler(request)
        second_is_done.set()
        return answer

    path.write_text("- base\n")
    model = Model(steps=[[append("- one"), append("- two")]])
    create_agent(model, middleware=[delay_the_first, memory_middleware(memory)]).invoke(QUESTION)
    assert path.read_text() == "- base\n- one\n- two\n"


def test_a_call_that_other_middleware_answers_does_not_hold_up_the_next(memory, path, monkeypatch):
    monkeypatch.setattr(adapter, "_SECONDS_TO_ARRIVE", 0.01)

    @wrap_tool_call
    def forbid_the_first(request, handler):
        if request.tool_call["args"]["append"] == "- one":
            return ToolMessage("No.", tool_call_id=request.tool_call["id"])
        return handler(request)

    path.write_text("- base\n")
    model = Model(steps=[[append("- one"), append("- two")]])
    create_agent(model, middleware=[memory_middleware(memory), forbid_the_first]).invoke(QUESTION)
    assert path.read_text() == "- base\n- two\n"


def test_a_request_that_is_retried_ticks_once(memory, ticks):
    model = Model(steps=[ConnectionError()])
    retry = ModelRetryMiddleware(initial_delay=0, jitter=False)
    create_agent(model, middleware=[retry, memory_middleware(memory)]).invoke(QUESTION, THREAD)
    assert model.saw("attic") == [True, True]
    assert ticks() == 1


def test_each_message_ticks_once_while_the_history_is_summarised(memory, ticks):
    summariser = Model()
    summarise = SummarizationMiddleware(summariser, trigger=("messages", 3), keep=("messages", 1))
    model = Model()
    middleware = [summarise, memory_middleware(memory)]
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    for _ in range(2):
        model.steps += [[STATUS], [STATUS]]
        agent.invoke(QUESTION, THREAD)
    assert "Where is the kettle?" not in repr(model.requests[-1])
    assert model.saw("attic") == [True] * 6
    assert ticks() == 2
    assert "attic" not in repr(summariser.requests)


def test_a_request_that_was_trimmed_of_the_users_message_still_has_its_lines(memory, ticks):
    @wrap_model_call
    def trim(request, handler):
        return handler(request.override(messages=request.messages[-2:]))

    model = Model(steps=[[STATUS]])
    create_agent(model, middleware=[trim, memory_middleware(memory)]).invoke(QUESTION, THREAD)
    assert model.saw("attic") == [True, True]
    assert ticks() == 1


def test_a_message_that_passes_several_nodes_of_a_graph_ticks_once(memory, ticks):
    model = Model()
    graph = StateGraph(MessagesState)
    graph.add_sequence(
        [
            ("router", create_agent(Model())),
            ("first", create_agent(model, middleware=[memory_middleware(memory)])),
            ("second", create_agent(model, middleware=[memory_middleware(memory)])),
        ]
    )
    graph.add_edge(START, "router")
    graph.compile(checkpointer=InMemorySaver()).invoke(QUESTION, THREAD)
    assert model.saw("attic") == [True, True]
    assert ticks() == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_an_agent_that_is_a_tool_does_not_tick_again(memory, ticks, is_async):
    inner = Model(steps=[[STATUS]])

    @tool
    def ask() -> str:
        """Ask the other agent."""
        return (
            create_agent(inner, middleware=[memory_middleware(memory)]).invoke(QUESTION)["messages"][-1].text
        )

    agent = create_agent(Model(steps=[[("ask", {})]]), [ask], middleware=[memory_middleware(memory)])
    if is_async:
        asyncio.run(agent.ainvoke(QUESTION, THREAD))
    else:
        agent.invoke(QUESTION, THREAD)
    assert inner.saw("a clock") == [True, True]
    assert ticks() == 1
