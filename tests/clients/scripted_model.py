"""Run a client against a model that answers "ok", and print the requests that it got, as JSON.

Start it in a new network namespace. The client is the command line, and gets the model's address and a
made-up key in its environment.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SET_INTERFACE_FLAGS = 0x8914
UP = 0x1
MESSAGE = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": {"input_tokens": 1}}
EVENTS = {
    "message_start": {"message": MESSAGE},
    "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
    "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": "ok"}},
    "content_block_stop": {"index": 0},
    "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    "message_stop": {},
}
requests = []


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, event in EVENTS.items():
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **event})}\n\n".encode())

    def log_message(self, *_):
        pass


def main():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", UP))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    variables = {
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        "ANTHROPIC_API_KEY": "made-up",
    }
    subprocess.run(
        sys.argv[1:], env=os.environ | variables, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True
    )
    json.dump(requests, sys.stdout)


if __name__ == "__main__":
    main()
