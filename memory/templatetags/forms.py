"""Our `{% csrf_token %}`. It is a built-in that overrides Django's, so every form gets an id."""

import secrets

from django import template
from django.core.exceptions import SuspiciousOperation
from django.middleware.csrf import get_token
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django_htmx.middleware import HtmxDetails

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> SafeString:
    """The CSRF token, the form's id for `web.idempotency`, and its page for `web.form_recovery`."""
    request = context.request if isinstance(context, template.RequestContext) else context["request"]
    # The URL of a post or of a fragment cannot be opened as a page, so use the page that it came from.
    if htmx := HtmxDetails(request):
        page = htmx.current_url_abs_path
    elif request.method == "POST":
        try:
            page = request.POST.get("form_page", "")
        except SuspiciousOperation:  # this is the page which says that the request cannot be read
            page = ""
    else:
        page = request.get_full_path()
    return format_html(
        '<input type="hidden" name="csrfmiddlewaretoken" value="{}">'
        '<input type="hidden" name="form_id" value="{}">'
        '<input type="hidden" name="form_page" value="{}">',
        get_token(request),
        secrets.token_hex(16),
        page or "",
    )
