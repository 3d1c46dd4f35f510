"""Makes every form idempotent: a double click or a reload does not repeat its work.

`{% csrf_token %}` gives each form a random id, and `idempotency.js` gives one to each htmx request, so a new
form needs no code for this. The same id with the same fields is the same submission. A post with no id, such
as a program's, is always carried out.
"""

import json
import logging
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit, urlunsplit

from django.contrib import messages
from django.core.cache import cache
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import trigger_client_event

from memory.core.errors import WunderlandError
from memory.services import database, submissions
from memory.web import errors, form_recovery

# After a double click the browser discards the first response, which may have held a token that is shown only
# once. So each response is cached in RAM for this long, and replayed. It is never written to disk.
REPLAY_SECONDS = 5

_SENT_BEFORE = "That was sent already, so it was not done again."
_CLAIM = "SUBMISSION_KEY"  # in META, where no header can set it
_NOTHING_DONE = "Nothing-Done"  # a response header, which the middleware removes

_Response = TypeVar("_Response", bound=HttpResponse)

logger = logging.getLogger(__name__)


def nothing_done(response: _Response) -> _Response:
    """Mark a page that only previews or asks, so that a reload shows it again. An error needs no mark."""
    response[_NOTHING_DONE] = "1"
    return response


class OnceOnly(MiddlewareMixin):
    """Answers a repeated submission without running its view.

    It must come after the sign-in check. It must come before the messages middleware, so that a replayed
    response still has its messages.
    """

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: object) -> HttpResponse | None:
        if request.method != "POST" or not form_recovery.is_from_a_page(request):
            return None
        key = _key(request)
        try:
            with database.reporting_faults():
                earlier = submissions.claim(key)
        except WunderlandError as error:
            return errors.respond(request, str(error), error.status)
        if earlier is None:
            request.META[_CLAIM] = key
            return None
        answer: HttpResponse | None = cache.get(key)
        if answer:
            return answer
        if errors.is_htmx(request):
            toasts = [{"text": _SENT_BEFORE, "level": "warning"}]
            return trigger_client_event(HttpResponse(status=204), "toasts", {"toasts": toasts})
        messages.warning(request, _SENT_BEFORE)
        return HttpResponseRedirect(earlier.leads_to)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        done = response.status_code < 400 and _NOTHING_DONE not in response
        del response[_NOTHING_DONE]
        if key := request.META.get(_CLAIM):
            try:
                if done:
                    cache.set(key, response, REPLAY_SECONDS)
                    # A repeat is redirected here. The query is left out, since it may hold search words.
                    page = urlsplit(response.get("Location") or form_recovery.page_of(request))
                    submissions.finish(
                        key, urlunsplit(("", "", page.path or request.path, "", page.fragment))
                    )
                else:
                    submissions.release(key)
            except OperationalError as error:  # the claim stays, so nothing can be done twice
                logger.warning("The outcome of a form could not be noted: %s", error)
        return response


def _key(request: HttpRequest) -> str:
    fields = sorted(
        (name, values) for name, values in request.POST.lists() if name != form_recovery.CSRF_FIELD
    )
    uploads = [(name, each.name, each.size) for name, files in request.FILES.lists() for each in files]
    sent = json.dumps([request.user.pk, request.get_full_path(), fields, uploads])
    return salted_hmac("submission", sent, algorithm="sha256").hexdigest()
