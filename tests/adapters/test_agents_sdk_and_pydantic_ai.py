"""What the shared scenarios leave out for these two frameworks: handoffs, pauses, hooks and histories."""

import asyncio
import json
import threading

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from memory import Agent, AsyncAgent, BufferClient, tool_schemas
from memory.adapters.openai_agents import with_memory
from memory.adapters.pydantic_ai import memory_toolset
from memory.library import local
from tests.doors import new_token
from tests.support import bullets, make_agent

KETTLE = f"{bullets(400)}- The kettle is in the attic\n"


def store(content):
    return "store_item", {"content": content, "priority": "critical"}


def append(line):
    return "edit_working_memory", {"append": line}


def recalled_in(texts):
    return [text for text in texts if str(text).startswith("<recalled_memory>")]


class Chat:
    """One conversation. Each step of a script is a list of calls, or a function that gives one."""

    def __init__(self, mind, **options):
        self.mind = mind
        self.options = options
        self.history = []
        self.instructions = []
        self.user_texts = []  # for each request, the messages in the user's role

    def say(self, message, *steps):
        """Returns what the run's last request had of the memory."""
        self.steps = list(steps)
        asyncio.run(self.run(message))
        return "\n".join([self.instructions[-1], *recalled_in(self.user_texts[-1])])

    def next_calls(self, instructions, user_texts):
        self.instructions.append(instructions)
        self.user_texts.append(user_texts)
        step = self.steps.pop(0) if self.steps else []
        calls = step() if callable(step) else step
        return [
            (name, arguments, f"c{len(self.instructions)}-{at}") for at, (name, arguments) in enumerate(calls)
        ]


class AgentsSdk(Chat):
    def agent(self, name="a", **more):
        @agents.function_tool(needs_approval=True)
        def pay():
            return "paid"

        def respond(call):
            user_texts = [item["content"] for item in call.input if item.get("role") == "user"]
            calls = self.next_calls(call.system_instructions, user_texts)
            made = [function_call(tool, arguments, call_id=key) for tool, arguments, key in calls]
            return made or [assistant_message("Done.", item_id=f"m{len(self.instructions)}")]

        model = ScriptedModel([{"responder": respond}] * 10)
        return agents.Agent(name, model=model, tools=[pay, *more.pop("tools", ())], **more)

    def remembering(self, name="a", **more):
        return with_memory(self.agent(name, **more), self.mind, **self.options)

    def first_agent(self):
        return self.remembering()

    async def run(self, message):
        agent = self.first_agent()
        items = [*self.history, {"role": "user", "content": message}]
        result = await agents.Runner.run(agent, items)
        if result.interruptions:
            agent = self.first_agent()
            state = await agents.RunState.from_string(agent, result.to_state().to_string())
            state.approve(state.get_interruptions()[0])
            result = await agents.Runner.run(agent, state)
        self.history = result.to_input_list()


class PydanticAi(Chat):
    conversation_id = None

    def calls_for(self, messages, info):
        parts = [part for message in messages for part in message.parts]
        user_texts = [part.content for part in parts if isinstance(part, pydantic_ai.UserPromptPart)]
        return self.next_calls(info.instructions, user_texts)

    async def respond(self, messages, info):
        parts = [pydantic_ai.ToolCallPart(*call) for call in self.calls_for(messages, info)]
        return pydantic_ai.ModelResponse(parts or [pydantic_ai.TextPart("Done.")])

    async def stream(self, messages, info):
        deltas = {
            at: DeltaToolCall(name, json.dumps(arguments), tool_call_id=key)
            for at, (name, arguments, key) in enumerate(self.calls_for(messages, info))
        }
        yield deltas or "Done."

    def agent(self):
        return pydantic_ai.Agent(
            FunctionModel(self.respond, stream_function=self.stream),
            tools=[pydantic_ai.Tool(lambda: "paid", name="pay", requires_approval=True)],
            toolsets=[memory_toolset(self.mind, **self.options)],
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )

    async def run(self, message):
        agent = self.agent()
        result = await agent.run(message, message_history=self.history, conversation_id=self.conversation_id)
        if isinstance(result.output, pydantic_ai.DeferredToolRequests):
            approvals = {call.tool_call_id: True for call in result.output.approvals}
            results = pydantic_ai.DeferredToolResults(approvals=approvals)
            result = await agent.run(message_history=result.all_messages(), deferred_tool_results=results)
        self.history = result.all_messages()


@pytest.fixture(autouse=True)
def offline():
    agents.set_tracing_disabled(True)


@pytest.fixture(params=[AgentsSdk, PydanticAi])
def chat(request):
    return request.param


@pytest.fixture
def path(root):
    return make_agent(root)


@pytest.fixture
def mind(path):
    return Agent.open("ada")


def ticks_of(mind):
    """Gives a function that counts the ticks of the session `s` from now on."""
    buffer = mind.for_session("s").buffer
    item = buffer.store_item("a clock", priority="critical")["item_id"]
    return lambda: buffer.retrieve_item(item)["age_ticks"]


def test_a_rewrite_keeps_what_another_conversation_has_just_appended_and_been_shown(chat, mind, path):
    def after_bobs_whole_run():
        bob = threading.Thread(target=chat(mind).say, args=["Hi", [append("- Allergic to nuts")]])
        bob.start()
        bob.join()
        return [("update_working_memory", {"content": "- Likes tea\n"})]

    chat(mind).say("Hi", after_bobs_whole_run)
    assert set(path.read_text().splitlines()) == {"- Likes tea", "- Allergic to nuts"}


def test_conversations_that_start_from_one_opening_share_no_buffer(mind):
    opening = AgentsSdk(mind)
    opening.say("Warm up", [("read_working_memory", {})])
    ann, bob = AgentsSdk(mind), AgentsSdk(mind)
    ann.history, bob.history = list(opening.history), list(opening.history)
    ann.say("Hi", [store("order 4711")])
    assert "order 4711" not in bob.say("Hi")


def test_a_function_of_the_run_names_the_session(chat, mind):
    chat(mind, session=lambda run: "s").say("Hi", [store("order 4711")])
    assert "order 4711" in mind.for_session("s").build_prompt().text


def test_an_agent_from_for_session_names_the_conversation(chat, mind):
    chat(mind.for_session("s")).say("Hi", [store("order 4711")])
    assert "order 4711" in mind.for_session("s").build_prompt().text


def test_a_connections_session_names_the_conversation_unless_it_names_the_framework(chat, path, serve):
    token = new_token()
    url = serve().url
    with Agent.connect(url, token, session="chat-81") as mind:
        chat(mind).say("Hi", [store("order 4711")])
        assert "order 4711" in mind.build_prompt().text
    for framework in ("openai-agents", "pydantic-ai"):
        with Agent.connect(url, token, session=framework) as mind:
            chat(mind).say("Hi", [store("order 4711")])
            assert "order 4711" not in chat(mind).say("Hi")


def test_a_run_that_resumes_after_approval_has_its_message_and_buffer_and_ticks_once(chat, mind, path):
    path.write_text(KETTLE)
    resumed = chat(mind).say("Where is the kettle?", [store("order 4711")], [("pay", {})])
    assert "attic" in resumed
    assert "order 4711" in resumed

    ticks = ticks_of(mind)
    chat(mind, session="s").say("Pay", [("pay", {})])
    assert ticks() == 1


@pytest.mark.parametrize("first_remembers", [True, False])
def test_a_message_that_passes_two_handoffs_and_a_pause_ticks_once(mind, first_remembers):
    chat = AgentsSdk(mind, session="s")
    second = chat.remembering("b", handoffs=[chat.remembering("c")])
    first = (chat.remembering if first_remembers else chat.agent)("a", handoffs=[second])
    chat.first_agent = lambda: first
    ticks = ticks_of(mind)
    assert "a clock" in chat.say("Hi", [("transfer_to_b", {})], [("transfer_to_c", {})], [("pay", {})])
    assert ticks() == 1


def test_an_agent_that_is_a_tool_does_not_tick_again(mind):
    chat = AgentsSdk(mind, session="s")
    first = chat.remembering(tools=[chat.remembering("b").as_tool("ask", "Ask b.")])
    chat.first_agent = lambda: first
    ticks = ticks_of(mind)
    chat.say("Hi", [("ask", {"input": "Well?"})])
    assert len(chat.instructions) == 3
    assert ticks() == 1


def test_another_tools_answer_cannot_name_the_conversation(mind):
    ann = AgentsSdk(mind)
    ann.say("Hi", [store("order 4711")])
    bob = AgentsSdk(mind)
    bob.history = json.loads(json.dumps(ann.history).replace("store_item", "fetch_page"))
    assert "order 4711" not in bob.say("Hi")


def test_text_content_is_a_message(mind, path):
    path.write_text(KETTLE)
    assert "attic" in PydanticAi(mind).say([pydantic_ai.TextContent("Where is the kettle?")])


@pytest.mark.parametrize("conversation_id", ["chat-7", "x" * 300])
def test_pydantic_ais_conversation_id_names_the_session(mind, monkeypatch, conversation_id):
    monkeypatch.setattr(PydanticAi, "conversation_id", conversation_id)
    PydanticAi(mind).say("Hi", [store("order 4711")])
    assert "order 4711" in PydanticAi(mind).say("And then?")


def test_runs_with_no_conversation_crowd_out_no_buffer(chat, mind, monkeypatch):
    monkeypatch.setattr(local, "_REMEMBERED_SESSIONS", 3)
    ticks = ticks_of(mind)
    ann = chat(mind)
    ann.say("Hi", [store("order 4711")])
    for _ in range(5):
        chat(mind).say("Hi")
    assert "order 4711" in ann.say("And then?")
    assert ticks() == 0


def test_a_run_that_paused_leaves_nothing_recalled_in_the_history(chat, mind, path):
    path.write_text(KETTLE)
    talk = chat(mind)
    talk.say("Where is the kettle?", [("pay", {})])
    assert [len(recalled_in(texts)) for texts in talk.user_texts] == [1, 1]
    assert "attic" not in repr(talk.history)


def test_a_session_of_the_agents_sdk_stores_nothing_recalled(mind, path):
    path.write_text(KETTLE)
    talk = AgentsSdk(mind)
    talk.steps = [[("buffer_status", {})]]

    async def converse():
        session = agents.SQLiteSession("chat")
        await agents.Runner.run(talk.remembering(), "Where is the kettle?", session=session)
        streamed = agents.Runner.run_streamed(talk.remembering(), "Is the kettle there?", session=session)
        async for _ in streamed.stream_events():
            pass
        stored = await session.get_items()
        session.close()
        return stored

    assert "attic" not in repr(asyncio.run(converse()))
    assert [str(texts).count("attic") for texts in talk.user_texts] == [1, 1, 1]


def test_an_agents_own_hooks_still_run(mind):
    heard = []

    class Hooks(agents.AgentHooks):
        async def on_llm_start(self, *_):
            heard.append("request")

        async def on_tool_end(self, *_):
            heard.append("tool")

    talk = AgentsSdk(mind)
    talk.first_agent = lambda: talk.remembering(hooks=Hooks())
    talk.say("Hi", [("buffer_status", {})])
    assert heard == ["request", "tool", "request"]


def test_every_hook_of_the_sdk_is_passed_on(mind):
    ours = type(with_memory(agents.Agent("a"), mind).hooks)
    hooks = {name for name in dir(ours) if name.startswith("on_")}
    assert hooks <= vars(ours).keys()


@pytest.mark.parametrize("why", ["hooks were replaced", "the provider keeps the history"])
def test_the_instructions_have_all_of_the_memory_where_no_message_can_be_added(mind, path, why):
    path.write_text(KETTLE)
    talk = AgentsSdk(mind, provider_keeps_history=why != "hooks were replaced")
    if why == "hooks were replaced":
        talk.first_agent = lambda: talk.remembering().clone(hooks=agents.AgentHooks())
    talk.say("Where is the kettle?")
    assert "attic" in talk.instructions[0]
    assert talk.user_texts == [["Where is the kettle?"]]


def test_a_history_that_was_saved_during_a_run_is_cleaned_by_the_next(mind, path):
    path.write_text(KETTLE)
    talk = PydanticAi(mind)
    talk.steps = []

    async def save_while_streaming():
        async with talk.agent().run_stream("Where is the kettle?") as stream:
            await stream.get_output()
            return stream.all_messages_json()

    talk.history = pydantic_ai.ModelMessagesTypeAdapter.validate_json(asyncio.run(save_while_streaming()))
    talk.say("Is the kettle there?")
    assert len(recalled_in(talk.user_texts[-1])) == 1
    assert "attic" not in repr(talk.history)


def test_a_run_that_fails_leaves_nothing_recalled_in_the_history(mind, path):
    def fail():
        raise ConnectionError

    path.write_text(KETTLE)
    with pydantic_ai.capture_run_messages() as messages, pytest.raises(ConnectionError):
        PydanticAi(mind).say("Where is the kettle?", fail)
    assert "Where is the kettle?" in repr(messages)
    assert "attic" not in repr(messages)


def test_an_unknown_option_is_refused(mind):
    uses = [
        lambda **option: Agent.open("ada", **option),
        lambda **option: Agent.connect("http://127.0.0.1:9", "token", **option),
        lambda **option: mind.begin_turn("Hi", **option),
        lambda **option: mind.call_tool({"name": "buffer_status"}, **option),
        lambda **option: asyncio.run(AsyncAgent(mind).buffer.store_item("x", **option)),
        lambda **option: BufferClient().store_item("x", **option),
        lambda **option: tool_schemas("openai", **option),
        lambda **option: with_memory(agents.Agent("a"), mind, **option),
        lambda **option: memory_toolset(mind, **option),
    ]
    for use in uses:
        with pytest.raises(TypeError, match="user_id"):
            use(user_id="ed")
