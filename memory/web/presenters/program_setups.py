"""The set-ups for a person's own program: in Python, in TypeScript, or over plain HTTP.

Each program below runs as it is. Its lines that start with + are the set-up, and the rest is an example.
"""

import json
from urllib.parse import quote

from memory.client_packages.downloads import npm_file_name
from memory.client_packages.python import client_wheel
from memory.web.presenters.snippets import Snippet, Target, download_url

_NEEDS_A_KEY = "The example's model needs OPENAI_API_KEY."


def openai_agents(target: Target) -> list[Snippet]:
    program = f"""\
 from agents import Agent, Runner
+import memory
+from memory.adapters.openai_agents import with_memory

 agent = Agent(name="Assistant", instructions="Be brief.")
+agent = with_memory(agent, memory.Agent.connect(), tools="{target.tools}")
 result = Runner.run_sync(agent, "Remember that I like tea.")
 print(result.final_output)"""
    return _in_python(target, program, _NEEDS_A_KEY, "openai-agents")


def pydantic_ai(target: Target) -> list[Snippet]:
    program = f"""\
 from pydantic_ai import Agent
+import memory
+from memory.adapters.pydantic_ai import memory_toolset

 agent = Agent(
     "openai:gpt-5",
     instructions="Be brief.",
+    toolsets=[memory_toolset(memory.Agent.connect(), tools="{target.tools}")],
 )
 result = agent.run_sync("Remember that I like tea.")
 print(result.output)"""
    return _in_python(target, program, _NEEDS_A_KEY, "pydantic-ai", "pydantic-ai-slim[openai]")


def langchain(target: Target) -> list[Snippet]:
    program = f"""\
 from langchain.agents import create_agent
+import memory
+from memory.adapters.langchain import memory_middleware

 agent = create_agent(
     "openai:gpt-5",
     system_prompt="Be brief.",
+    middleware=[memory_middleware(memory.Agent.connect(), tools="{target.tools}")],
 )
 thread = {{"configurable": {{"thread_id": "chat-1"}}}}
 result = agent.invoke({{"messages": "Remember that I like tea."}}, thread)
 print(result["messages"][-1].text)"""
    return _in_python(target, program, _NEEDS_A_KEY, "langchain", "langchain-openai")


def python(target: Target) -> list[Snippet]:
    program = """\
+from memory import Agent, tool_schemas

+agent = Agent.connect(session="chat-1")
+prompt = agent.begin_turn("What do I like to drink?")
 print(prompt.stable)  # goes in the system prompt
 print(prompt.recalled)  # goes before the newest message, and not in the history"""
    about = f'Give your model tool_schemas("openai", "{target.tools}")'
    if target.tools == "all":
        about += " without tick_buffer, since begin_turn ticks"
    return _in_python(target, program, f"{about}. Pass its calls to agent.call_tool.")


def vercel_ai(target: Target) -> list[Snippet]:
    program = f"""\
 import {{ openai }} from "@ai-sdk/openai";
 import {{ generateText }} from "ai";
+import {{ connect, withMemory }} from "wunderland-memory/ai";

+const memory = await connect(); // once, when your program starts

 const call = {{ model: openai("gpt-5"), prompt: "Remember that I like tea." }};
+const result = await generateText(await withMemory(call, memory, {{ tools: "{target.tools}" }}));
 console.log(result.text);"""
    about = (
        "This needs AI SDK 7, and works with streamText too. "
        f"Name the user and the session in withMemory's last argument. {_NEEDS_A_KEY}"
    )
    return _in_typescript(target, program, about, "ai", "@ai-sdk/openai")


def mastra(target: Target) -> list[Snippet]:
    program = f"""\
 import {{ openai }} from "@ai-sdk/openai";
 import {{ Agent }} from "@mastra/core/agent";
+import {{ connect, memoryProcessor }} from "wunderland-memory/mastra";

 const agent = new Agent({{
   id: "assistant",
   name: "Assistant",
   instructions: "Be brief.",
   model: openai("gpt-5"),
+  inputProcessors: [memoryProcessor(await connect(), {{ tools: "{target.tools}" }})],
 }});
 const result = await agent.generate("Remember that I like tea.");
 console.log(result.text);"""
    return _in_typescript(target, program, _NEEDS_A_KEY, "@mastra/core", "@ai-sdk/openai")


def wunderland(target: Target) -> list[Snippet]:
    program = f"""\
 import {{ createWunderland }} from "wunderland";
+import {{ connect, forWunderland }} from "wunderland-memory/wunderland";

+const memory = await forWunderland(await connect(), {{ tools: "{target.tools}" }});
+const app = await createWunderland({{ tools: {{ custom: memory.tools }} }});
+const result = await memory.sendText(app.session("chat-1"), "Remember that I like tea.");
 console.log(result.text);"""
    about = "This needs a Wunderland that has createWunderland, and is tested only against a stand-in."
    return _in_typescript(target, program, about)


def typescript(target: Target) -> list[Snippet]:
    program = """\
+import { connect } from "wunderland-memory";

+const memory = await connect({ session: "chat-1" });
+const prompt = await memory.beginTurn("What do I like to drink?");
 console.log(prompt.stable); // goes in the system prompt
 console.log(prompt.recalled); // goes before the newest message, and not in the history"""
    about = f'memory.toolset("{target.tools}") gives the tools. Pass their calls to memory.callTool.'
    return _in_typescript(target, program, about)


def curl(target: Target) -> list[Snippet]:
    program = "curl.exe" if target.windows else "curl"
    authorization = "-H " + target.quoted(f"Authorization: Bearer {target.token}")

    def post(route: str, body: dict[str, str]) -> str:
        url = f"{target.url}/api/v1/agents/{quote(target.agent_id, safe='')}/{route}?session=curl"
        start = f"{target.command_line(program, url)} {authorization}"
        data = target.quoted(json.dumps(body))
        if target.windows:  # Windows PowerShell would take the double quotes out of an argument
            return f"{data} | {start} `\n  -H 'Content-Type: application/json' -d '@-'"
        return f"{start} \\\n  -H 'Content-Type: application/json' -d {data}"

    toolset = target.command_line(program, f"{target.url}/api/v1/toolsets")
    return [
        Snippet(
            "toolset",
            "Get the tools",
            f"Give your model the tools and instructions under “{target.tools}”.",
            f"{toolset} {authorization}",
        ),
        Snippet(
            "turn",
            "Begin each turn",
            "Send “stable” in the system prompt, and “recalled” before the newest message.",
            post("turn", {"message": "What do I like to drink?"}),
        ),
        Snippet(
            "tool",
            "Pass on the model's tool calls",
            "Give the answer back to the model.",
            post("tools", {"name": "read_working_memory"}),
        ),
    ]


def _in_python(target: Target, program: str, about: str, extra: str = "", *others: str) -> list[Snippet]:
    requirement = download_url(target.url, client_wheel().file_name)
    if extra:
        requirement = f"wunderland-memory-client[{extra}] @ {requirement}"
    install = target.command_line("pip", "install", requirement, *others)
    where = (
        "With your project's environment active. "
        "If your builds must not need this server, download the .whl file and install that."
    )
    return [
        Snippet("install", "Install the client", where, install),
        _variables(target),
        _program(program, f"{about} To try it, save all of it as main.py and run python main.py."),
    ]


def _in_typescript(target: Target, program: str, about: str, *others: str) -> list[Snippet]:
    # npm 12 refuses to install from a URL. Also, a URL in the lock file makes each build need this server.
    file_name = npm_file_name()
    download = target.command_line(
        "curl.exe" if target.windows else "curl", "-fsSO", download_url(target.url, file_name)
    )
    install = target.command_line("npm", "install", f"./{file_name}", *others)
    then = "; " if target.windows else " && "  # Windows PowerShell has no &&
    where = "In your project's folder. Commit the .tgz file, so that your builds do not need this server."
    return [
        Snippet("install", "Install the client", where, download + then + install),
        _variables(target),
        _program(program, f"{about} To try it, save all of it as main.mjs and run node main.mjs."),
    ]


def _variables(target: Target) -> Snippet:
    url, token = target.quoted(target.url), target.quoted(target.token)
    if target.windows:
        code = f"$env:WUNDERLAND_URL={url}; $env:WUNDERLAND_TOKEN={token}"
    else:
        code = f"export WUNDERLAND_URL={url} WUNDERLAND_TOKEN={token}"
    about = "In the terminal that runs your program, or wherever you keep its other secrets."
    return Snippet("token", "Set the address and the token", about, code)


def _program(marked: str, about: str) -> Snippet:
    lines = marked.split("\n")
    examples = frozenset(index for index, line in enumerate(lines) if not line.startswith("+"))
    code = "\n".join(line[1:] for line in lines)
    return Snippet("program", "Add the marked lines", about, code, examples)
