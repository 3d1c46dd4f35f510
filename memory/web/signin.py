from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_safe

from memory.core.errors import InvalidInput
from memory.services import database, signin
from memory.web.http import Request


@login_not_required
@never_cache
@require_GET
def login(request: Request) -> HttpResponse:
    error = None
    if token := request.GET.get("token"):
        try:
            auth.login(request, signin.redeem(token))
        except InvalidInput as refusal:
            error = refusal
    if request.user.is_authenticated:
        return redirect("fleet")
    return render(request, "login.html", {"error": error}, status=403 if error else 200)


@login_not_required
@never_cache
@require_safe
def health(request: Request) -> HttpResponse:
    healthy = database.is_reachable()
    return JsonResponse({"status": "ok" if healthy else "failing"}, status=200 if healthy else 503)
