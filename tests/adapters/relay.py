"""A TCP relay in front of a server, through which one test can have an outage while the server runs on."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, url):
        self._server = ("127.0.0.1", urlsplit(url).port)
        self._reserved = _bound(0)  # keeps the port ours while nothing listens on it
        self._port = self._reserved.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.hangs = False  # takes requests, and neither passes them on nor answers
        self.unanswered = set()  # the connections on which it did that
        self.loses_an_answer = False  # the server gets the next request, and the client no answer
        self._sockets = []
        self._threads = []
        self.come_back()

    def come_back(self):
        listener = _bound(self._port)
        listener.listen()
        self._sockets.append(listener)
        self._start(self._accept, listener)

    def go_away(self):
        """Ends every connection, and refuses new ones."""
        while self._threads:
            _shut_down(*self._sockets)
            self._threads[0].join(0.1)
            if not self._threads[0].is_alive():
                self._threads.pop(0)
        while self._sockets:
            self._sockets.pop().close()

    def close(self):
        self.go_away()
        self._reserved.close()

    def _start(self, work, *arguments):
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                server = socket.create_connection(self._server)
                self._sockets += [client, server]
                self._start(self._pass_requests, client, server)
                self._start(self._pass_answers, client, server)

    def _pass_requests(self, client, server):
        with suppress(OSError):
            while data := client.recv(65536):
                if self.hangs:
                    self.unanswered.add(client)
                else:
                    server.sendall(data)
        _shut_down(client, server)

    def _pass_answers(self, client, server):
        with suppress(OSError):
            while data := server.recv(65536):
                if self.loses_an_answer:
                    self.loses_an_answer = False
                    break
                client.sendall(data)
        _shut_down(client, server)


def _bound(port):
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    bound.bind(("127.0.0.1", port))
    return bound


def _shut_down(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
