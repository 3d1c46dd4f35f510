import errno
import os
import socket
import sys
import threading
import webbrowser
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from memory.core import process_pool
from memory.core.environment import environment
from memory.core.errors import InvalidInput, Unavailable
from memory.management import workers
from memory.management.base import WunderlandCommand
from memory.services import llm_endpoint, webhook
from memory.services.accounts import signin, sso_settings
from memory.services.index import watcher
from memory.services.operations import demo, exposure, jobs
from memory.services.oversight import metrics
from memory.services.retention.prune import Retention

_EVERY_ADDRESS = ("0.0.0.0", "::")
_MOST_WORKERS = 64


class Command(WunderlandCommand):
    help = "Run the dashboard, and print a link that signs you in."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)"
        )
        parser.add_argument(
            "--port", type=int, help=f"default: {exposure.DEFAULT_PORT}, or a free one if that is busy"
        )
        parser.add_argument(
            "--workers", type=int, default=1, metavar="N", help="processes that answer requests (default: 1)"
        )
        parser.add_argument(
            "--demo", action="store_true", help="show example agents, in a folder of their own"
        )
        parser.add_argument("--no-browser", action="store_true", help="do not open the link in a browser")

    def handle(self, *args: Any, **options: Any) -> None:
        if not 1 <= options["workers"] <= _MOST_WORKERS:
            raise InvalidInput(f"--workers must be from 1 to {_MOST_WORKERS}. Use at most one for each core.")
        webhook.check_settings()
        llm_endpoint.configured()
        sso_settings.check()
        Retention.configured()  # refuses a bad setting now, and not in the background
        metrics.check_settings()
        exposure.check(options["host"])
        if options["demo"]:
            os.environ["WUNDERLAND_AGENTS_DIR"] = str(environment().data_dir / "demo-agents")
            demo.add(self.owner())
        listener = self._listen(options["host"], options["port"])
        host = "localhost" if options["host"] in _EVERY_ADDRESS else options["host"]
        host = f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(host)
        url = f"http://{host}:{listener.getsockname()[1]}"
        exposure.remember_url(settings.PUBLIC_URL or url)

        process_pool.allow(workers.prepare_process)
        server = workers.load_server() if options["workers"] == 1 else None
        jobs.start()
        if exposure.is_exposed(options["host"]):
            self.say(
                f"Serving {settings.PUBLIC_URL}. For a sign-in link, run `wunderland-memory login-link`."
            )
            self.stdout.write(url)
            self.stdout.flush()
        else:
            self._announce(exposure.sign_in_link(url, signin.startup_token()), options["no_browser"])
        try:
            with watcher.watching():
                if server:
                    server.run(sockets=[listener])
                else:
                    workers.supervise(listener, options["workers"])
        except KeyboardInterrupt:
            self.say("Stopped.")

    def _announce(self, link: str, no_browser: bool) -> None:
        self.say(f"Wunderland Memory is serving the agents in {' and '.join(map(str, environment().roots))}.")
        self.say("This link signs you in until the server stops (Ctrl-C):")
        self.stdout.write(link)
        self.stdout.flush()
        # With no display, `webbrowser` would start a text browser on top of the server's output.
        has_display = (
            sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        )
        if has_display and not no_browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    def _listen(self, host: str, port: int | None) -> socket.socket:
        if port is not None and not 0 <= port <= 65535:
            raise InvalidInput(f"There is no port {port}. Choose one from 1 to 65535, or 0 for any.")
        wanted = exposure.DEFAULT_PORT if port is None else port
        try:
            listener = socket.create_server(
                (host, wanted), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            if port is None and error.errno == errno.EADDRINUSE:
                self.say(f"Port {wanted} is busy, so a free one is used.")
                return self._listen(host, 0)
            cause = (error.strerror or str(error)).partition(" (")[0].lower()
            raise Unavailable(
                f"Cannot listen on {host}:{wanted}: {cause}. Choose another --host or --port."
            ) from error
        # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
