"""A complete agent for any OpenAI-compatible endpoint. Each line of standard input is one turn.

export WUNDERLAND_URL=http://127.0.0.1:8000
export WUNDERLAND_TOKEN=$(wunderland-memory token create --agent my-agent)
export OPENAI_BASE_URL=http://127.0.0.1:11434/v1 OPENAI_MODEL=your-model   # and OPENAI_API_KEY, if needed
python examples/agent_loop.py
"""

import json
import os
import sys
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from memory import Agent, tool_schemas

MOST_STEPS = 8
# `begin_turn` ticks the buffer, so the model is not offered that tool.
TOOLS = [tool for tool in tool_schemas("openai") if tool["function"]["name"] != "tick_buffer"]
OPTIONS = {"tools": TOOLS}


def complete(messages):
    request = Request(
        os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions",
        json.dumps({"model": os.environ["OPENAI_MODEL"], "messages": messages, **OPTIONS}).encode(),
        {
            "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '')}",
            "Content-Type": "application/json",
            "User-Agent": "wunderland-memory-example",
        },
    )
    try:
        with urlopen(request, timeout=120) as response:
            return json.load(response)["choices"][0]["message"]
    except HTTPError as error:
        body = error.read().decode(errors="replace")
        # OpenAI's newest models take tools here only with reasoning off. Others refuse that setting.
        if "reasoning_effort" in body and "reasoning_effort" not in OPTIONS:
            OPTIONS["reasoning_effort"] = "none"
            return complete(messages)
        sys.exit(f"The model's endpoint answered {error.code}: {body}")
    except URLError as error:
        sys.exit(f"The model's endpoint did not answer: {error.reason}. Check OPENAI_BASE_URL.")


def run_tool(agent, function):
    try:
        arguments = json.loads(function["arguments"] or "{}")
    except ValueError:
        arguments = function["arguments"]  # the tool's answer tells the model what is wrong
    return json.dumps(agent.call_tool({"name": function["name"], "input": arguments}))


def take_turn(agent, conversation, message):
    newest = len(conversation)
    conversation.append({"role": "user", "content": message})
    prompt = agent.begin_turn(message)
    for _ in range(MOST_STEPS):
        # The system prompt stays the same, so the provider can cache the conversation. What was
        # recalled goes with the newest message, and is not kept in the conversation.
        messages = list(conversation)
        if prompt.recalled:
            recalled = f"<recalled_memory>\n{prompt.recalled}</recalled_memory>"
            messages[newest] = {"role": "user", "content": f"{recalled}\n\n{message}"}
        reply = complete([{"role": "system", "content": prompt.stable}, *messages])
        conversation.append(reply)
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            conversation.append(
                {"role": "tool", "tool_call_id": call["id"], "content": run_tool(agent, call["function"])}
            )
        prompt = agent.build_prompt(query=message)  # the tools may have changed it
    return "(The model kept calling tools.)"


def main():
    conversation = []
    with Agent.connect(session="example-loop") as agent:
        for line in sys.stdin:
            print(take_turn(agent, conversation, line.strip()), flush=True)


if __name__ == "__main__":
    main()
