"""A complete agent for any OpenAI-compatible endpoint. Each line of standard input is one turn.

export WUNDERLAND_URL=http://127.0.0.1:8000
export WUNDERLAND_TOKEN=$(wunderland-memory token create --agent my-agent)
export OPENAI_BASE_URL=http://127.0.0.1:11434/v1 OPENAI_MODEL=your-model   # and OPENAI_API_KEY, if needed
python examples/agent_loop.py
"""

import json
import os
import sys
from urllib.request import Request, urlopen

from memory import Agent, tool_schemas

MOST_STEPS = 8
# The loop ticks once a turn, so the model is not offered that tool.
TOOLS = [tool for tool in tool_schemas("openai") if tool["function"]["name"] != "tick_buffer"]


def complete(messages):
    request = Request(
        os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions",
        json.dumps({"model": os.environ["OPENAI_MODEL"], "messages": messages, "tools": TOOLS}).encode(),
        {
            "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '')}",
            "Content-Type": "application/json",
        },
    )
    with urlopen(request, timeout=120) as response:
        return json.load(response)["choices"][0]["message"]


def run_tool(agent, function):
    try:
        arguments = json.loads(function["arguments"] or "{}")
    except ValueError:
        arguments = function["arguments"]  # the tool's answer tells the model what is wrong
    return json.dumps(agent.call_tool({"name": function["name"], "input": arguments}))


def take_turn(agent, conversation):
    for _ in range(MOST_STEPS):
        reply = complete([{"role": "system", "content": agent.build_prompt().text}, *conversation])
        conversation.append(reply)
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            conversation.append(
                {"role": "tool", "tool_call_id": call["id"], "content": run_tool(agent, call["function"])}
            )
    return "(The model kept calling tools.)"


def main():
    agent = Agent.connect(
        os.environ["WUNDERLAND_URL"], os.environ["WUNDERLAND_TOKEN"], session="example-loop"
    )
    conversation = []
    for line in sys.stdin:
        conversation.append({"role": "user", "content": line.strip()})
        print(take_turn(agent, conversation), flush=True)
        agent.buffer.tick_buffer()


if __name__ == "__main__":
    main()
