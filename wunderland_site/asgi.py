"""The application that `serve` runs.

Django runs as WSGI in a thread pool: under its ASGI handler, each middleware costs a thread hop.
"""

from pathlib import Path
from typing import Any

from a2wsgi import WSGIMiddleware
from django.apps import apps
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from servestatic import ServeStatic

from memory.api import long_poll, metrics
from memory.api.request_counters import Traffic
from memory.core import lock_queues
from memory.mcp.http import McpEndpoint
from memory.web.poll_ticket import WhileUnchanged
from wunderland_site.connections import NotingRequests
from wunderland_site.lanes import Lanes
from wunderland_site.request_body import WholeBodies


def _with_static_files(django: WSGIHandler) -> Any:
    """Serve static files from where they are installed, so that there is no collectstatic step."""
    served = ServeStatic(django, max_age=0, allow_all_origins=False, allow_unsafe_symlinks=True)
    of_apps = (Path(app.path, "static") for app in apps.get_app_configs())
    for folder in (*filter(Path.is_dir, of_apps), *settings.STATICFILES_DIRS):
        served.add_files(folder, prefix=settings.STATIC_URL)
    return served


lock_queues.protect_threads()
_django = _with_static_files(WSGIHandler())
# The send queue is unbounded, so no thread waits for a slow client. `connections` limits unread answers.
_site = WhileUnchanged(Lanes(WSGIMiddleware(_django, workers=16, send_queue_size=0)))
_endpoints: dict[str, Any] = {
    "/mcp": Lanes(McpEndpoint()),
    long_poll.PATH: long_poll.WaitEndpoint(),
    metrics.PATH: metrics.MetricsEndpoint(),
}


async def _route(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] == "http":
        # WSGI cannot tell X_Remote_User from X-Remote-User, so a client could forge the proxy's header.
        scope["headers"] = [(name, value) for name, value in scope["headers"] if b"_" not in name]
    endpoint: Any = _endpoints.get(scope["path"].rstrip("/"), _site) if scope["type"] == "http" else _site
    await endpoint(scope, receive, send)


application = NotingRequests(Traffic(WholeBodies(_route)))
