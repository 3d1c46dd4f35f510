"""Gives the scenarios' orders to the TypeScript adapters, through clients/typescript/tests/driver.ts."""

import json
import subprocess
import threading
from concurrent.futures import Future
from itertools import count

from tests.node import TYPESCRIPT, node


class NodeDriver:
    """One Node process. Several threads may give it orders at once."""

    def __init__(self, framework):
        command = [node(), TYPESCRIPT / "tests" / "driver.ts", framework]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids = count()
        self._waiting = {}
        self._reader = threading.Thread(target=self._read_answers, daemon=True)
        self._reader.start()

    def ask(self, order):
        number = next(self._ids)
        answer = self._waiting[number] = Future()
        self._process.stdin.write(json.dumps(order | {"id": number}).encode() + b"\n")
        self._process.stdin.flush()
        return answer.result(timeout=120)

    def stop(self):
        with self._process:
            self._process.terminate()
            self._reader.join()

    def _read_answers(self):
        for line in self._process.stdout:
            answer = json.loads(line)
            self._waiting.pop(answer["id"]).set_result(answer)
        for waiting in self._waiting.values():
            waiting.set_exception(RuntimeError("The driver stopped. Its error is in the captured stderr."))
