"""A model on loopback that speaks OpenAI's two APIs, and gives the replies that it was handed."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

# These keep the frameworks from contacting their makers.
NO_TRACING = {
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",  # is read first, also before the older LANGCHAIN_TRACING_V2
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


class Call(NamedTuple):
    tool: str
    arguments: str


class Refusal(NamedTuple):
    message: str


def _completion(reply, number, streams):
    if isinstance(reply, str):
        message = {"content": reply}
    else:
        calls = [
            {
                "index": at,
                "id": f"c{number}-{at}",
                "type": "function",
                "function": {"name": call.tool, "arguments": call.arguments},
            }
            for at, call in enumerate([reply] if isinstance(reply, Call) else reply)
        ]
        message = {"content": None, "tool_calls": calls}
    choice = {
        "index": 0,
        "delta" if streams else "message": {"role": "assistant", **message},
        "finish_reason": "stop" if isinstance(reply, str) else "tool_calls",
    }
    return {
        "id": f"r{number}",
        "object": "chat.completion.chunk" if streams else "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [choice],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def _response(reply, number):
    if isinstance(reply, Call):
        item = {
            "type": "function_call",
            "call_id": f"c{number}",
            "name": reply.tool,
            "arguments": reply.arguments,
        }
    else:
        text = {"type": "output_text", "text": reply, "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [text]}
    return {
        "id": f"r{number}",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "output": [{"id": f"i{number}", "status": "completed", **item}],
    }


@contextmanager
def scripted_openai(replies):
    """Yields the variables that lead a client here and nowhere else, and the requests so far.

    A reply is a text, a `Call`, a `Refusal`, or a function that gives one when its request arrives.
    Chat Completions also takes a list of calls, and streams if it is asked to.
    """
    requests = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = replies[len(requests)]
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(request)
            reply = reply() if callable(reply) else reply
            streams = False
            if isinstance(reply, Refusal):
                body = {"error": {"message": reply.message}}
            elif self.path.endswith("/responses"):
                body = _response(reply, len(requests))
            else:
                streams = request.get("stream")
                body = _completion(reply, len(requests), streams)
            text = f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n" if streams else json.dumps(body)
            self.send_response(400 if isinstance(reply, Refusal) else 200)
            self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=[0.01], daemon=True).start()
        variables = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{endpoint.server_port}/v1",
            "OPENAI_MODEL": "scripted",
            "OPENAI_API_KEY": "made-up",
            **NO_TRACING,
        }
        try:
            yield variables, requests
        finally:
            endpoint.shutdown()
