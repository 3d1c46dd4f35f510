"""Serves our own packages. This needs no login, since pip and npm have none, and the code is public.

The route is under /api/, which a proxy that signs people in must already let through for programs.
"""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from memory.client_packages import downloads


@login_not_required
@require_safe
def download(request: HttpRequest, file_name: str) -> HttpResponse:
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return HttpResponse(
        downloads.content_of(file_name), content_type="application/octet-stream", headers=headers
    )
