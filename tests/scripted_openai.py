"""A model on loopback that speaks OpenAI's two APIs, and gives the replies that it was handed."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Call(NamedTuple):
    tool: str
    arguments: str


class Refusal(NamedTuple):
    message: str


def _completion(reply, number):
    if isinstance(reply, Call):
        function = {"name": reply.tool, "arguments": reply.arguments}
        message = {"tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]}
    else:
        message = {"content": reply}
    return {"choices": [{"message": {"role": "assistant", **message}}]}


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
    """Yields the variables that lead a client here and nowhere else, and the requests so far."""
    requests = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = replies[len(requests)]
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if isinstance(reply, Refusal):
                body = {"error": {"message": reply.message}}
            else:
                body = (_response if self.path.endswith("/responses") else _completion)(reply, len(requests))
            self.send_response(400 if isinstance(reply, Refusal) else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=[0.01], daemon=True).start()
        variables = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{endpoint.server_port}/v1",
            "OPENAI_MODEL": "scripted",
            "OPENAI_API_KEY": "made-up",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "PYDANTIC_AI_NO_BANNER": "1",
            "PYDANTIC_AI_NO_VERSION_CHECK": "1",
        }
        try:
            yield variables, requests
        finally:
            endpoint.shutdown()
