"""Comments on the lines of a memory. Comments on a proposal are in `views.proposals`."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from memory.services.review import comments
from memory.web.forms.comments import CommentsForm, confirmation
from memory.web.http import Request, cleaned, opened


@require_POST
def post(request: Request, address: str) -> HttpResponse:
    agent = opened(request, address)
    typed = cleaned(CommentsForm(request.POST))["typed"]
    changed = comments.post(agent, typed, line=request.POST.get("line", ""))
    messages.add_message(request, *confirmation(typed))
    page = reverse("review", args=[agent.address])
    return redirect(f"{page}#thread-{changed[-1].pk}" if changed else page)
