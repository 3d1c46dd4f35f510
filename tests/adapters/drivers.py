"""A small chat program in each framework. All take the same orders, so one list of scenarios tests them all.

An order has `connect` (the arguments of a connection), `model` (the address of a Chat Completions API),
`conversation`, `user`, `message` and `stream`. Its answer has `warnings`, which our client logged, and either
an `error` or the final `text` and the `history` that the program keeps.
"""

import asyncio
import logging
from contextlib import ExitStack

import agents
import openai
import pydantic_ai
from anyio.from_thread import start_blocking_portal
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from memory import Agent
from memory.adapters.langchain import memory_middleware
from memory.adapters.openai_agents import with_memory
from memory.adapters.pydantic_ai import memory_toolset
from memory.core.errors import WunderlandError

INSTRUCTIONS = "You are Ada."


class PythonDriver(logging.Handler):
    """Runs in this process, on an event loop of its own. Several threads may give it orders at once."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.histories = {}
        self.checkpointer = InMemorySaver()
        self._connections = {}
        self._warnings = []
        self._exits = ExitStack()
        self._loop = self._exits.enter_context(start_blocking_portal())
        self.http = self._exits.enter_context(openai.DefaultHttpxClient())
        self.async_http = openai.DefaultAsyncHttpxClient()
        self._exits.callback(self._loop.call, self.async_http.aclose)
        logging.getLogger("memory").addHandler(self)

    def emit(self, record):
        self._warnings.append(record.getMessage())

    def stop(self):
        logging.getLogger("memory").removeHandler(self)
        self._exits.close()

    def ask(self, order):
        key = repr(order["connect"])
        try:
            if key not in self._connections:
                self._connections[key] = self._exits.enter_context(Agent.connect(**order["connect"]))
            text, history = self._loop.call(self.run, self._connections[key], order)
            answer = {"text": text, "history": repr(history)}
        except WunderlandError as error:
            answer = {"error": f"{error.code.title()}: {error}"}
        warnings, self._warnings = self._warnings, []
        return answer | {"warnings": warnings}

    def client(self, order):
        return openai.AsyncOpenAI(
            base_url=order["model"], api_key="made-up", max_retries=0, http_client=self.async_http
        )


class AgentsSdk(PythonDriver):
    async def run(self, memory, order):
        model = agents.OpenAIChatCompletionsModel("scripted", self.client(order))
        agent = with_memory(
            agents.Agent("Ada", instructions=INSTRUCTIONS, model=model),
            memory,
            user=order["user"] and (lambda run: run.context),
        )
        items = [
            *self.histories.get(order["conversation"], []),
            {"role": "user", "content": order["message"]},
        ]
        options = {"context": order["user"], "run_config": agents.RunConfig(tracing_disabled=True)}
        if order["stream"]:
            result = agents.Runner.run_streamed(agent, items, **options)
            async for _ in result.stream_events():
                pass
        else:
            result = await agents.Runner.run(agent, items, **options)
        self.histories[order["conversation"]] = result.to_input_list()
        return result.final_output, result.to_input_list()


class PydanticAi(PythonDriver):
    async def run(self, memory, order):
        agent = pydantic_ai.Agent(
            OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=self.client(order))),
            instructions=INSTRUCTIONS,
            toolsets=[memory_toolset(memory, user=order["user"] and (lambda run: run.deps))],
        )
        options = {"deps": order["user"], "message_history": self.histories.get(order["conversation"])}
        if order["stream"]:
            async with agent.run_stream(order["message"], **options) as result:
                text = await result.get_output()
        else:
            result = await agent.run(order["message"], **options)
            text = result.output
        self.histories[order["conversation"]] = result.all_messages()
        return text, result.all_messages()


class LangChain(PythonDriver):
    """An agent by itself, through the synchronous methods."""

    def agent(self, memory, order, **options):
        model = ChatOpenAI(
            model="scripted",
            base_url=order["model"],
            api_key="made-up",
            max_retries=0,
            http_client=self.http,
            http_async_client=self.async_http,
        )
        middleware = memory_middleware(memory, user=order["user"] and (lambda run: run.context["user"]))
        return create_agent(model, system_prompt=INSTRUCTIONS, middleware=[middleware], **options)

    async def run(self, memory, order):
        graph = self.graph(memory, order)
        config = {"configurable": {"thread_id": order["conversation"]}}
        given = {"messages": [{"role": "user", "content": order["message"]}]}
        await self.invoke(graph, order["stream"], given, config, context={"user": order["user"]})
        return graph.get_state(config).values["messages"][-1].text, list(self.checkpointer.list(config))

    def graph(self, memory, order):
        return self.agent(memory, order, checkpointer=self.checkpointer)

    async def invoke(self, graph, streams, *arguments, **options):
        if streams:
            await asyncio.to_thread(list, graph.stream(*arguments, stream_mode="messages", **options))
        else:
            await asyncio.to_thread(graph.invoke, *arguments, **options)


class LangGraph(LangChain):
    """An agent as a node of a graph, through the asynchronous methods."""

    def graph(self, memory, order):
        graph = StateGraph(MessagesState)
        graph.add_node("assistant", self.agent(memory, order))
        graph.add_edge(START, "assistant")
        return graph.compile(checkpointer=self.checkpointer)

    async def invoke(self, graph, streams, *arguments, **options):
        if streams:
            async for _ in graph.astream(*arguments, stream_mode="messages", subgraphs=True, **options):
                pass
        else:
            await graph.ainvoke(*arguments, **options)
