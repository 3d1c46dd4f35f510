"""The template context for the top bar of every page."""

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from memory.models import Role, Source, User
from memory.services import access
from memory.services.access import Actor
from memory.services.review import inbox

# The top bar's entry to highlight, by the first segment of the page's path.
_SECTIONS = {
    "": "fleet",
    "agents": "fleet",
    "projects": "fleet",
    "new": "fleet",
    "shared": "fleet",
    "overview": "fleet",
    "machines": "fleet",
    "people": "admin",
    "roles": "admin",
    "audit": "admin",
    "purge": "admin",
    "corrections": "search",
    "tokens": "account",
}


def context(request: HttpRequest) -> dict[str, object]:
    """A context processor. Its values are lazy, so that a fragment that does not use them runs no query."""
    user = getattr(request, "user", None)
    if not isinstance(user, User):
        return {}
    person = Actor.person(user, Source.BROWSER)
    top = request.path_info.split("/")[1]
    return {
        "site_page": top,
        "site_section": _SECTIONS.get(top, top),
        "inbox_tally": SimpleLazyObject(lambda: inbox.current_tally(person)),
        "is_admin": SimpleLazyObject(lambda: access.is_admin(person)),
        "has_a_role": SimpleLazyObject(lambda: access.has_a_role(person)),
        "may_create": SimpleLazyObject(lambda: access.has_everywhere(person, Role.EDITOR)),
    }
