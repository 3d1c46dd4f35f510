"""Keeps what was typed into a form that failed, so that the error or sign-in page can offer it again."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from urllib.parse import unquote, urlsplit

from django.core import signing
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest
from django.urls import Resolver404, ResolverMatch, resolve, reverse

from memory.web.form_labels import LABELS, FormPurpose, purpose
from memory.web.http import is_on_this_site

CSRF_FIELD = "csrfmiddlewaretoken"
ID_FIELD = "form_id"
PAGE_FIELD = "form_page"
OWN_FIELDS = (CSRF_FIELD, ID_FIELD, PAGE_FIELD)  # what `{% csrf_token %}` adds

_SALT = "kept form"
_HOURS_VALID = 24
_LONGEST_IN_ONE_ROW = 200


@dataclass(frozen=True)
class KeptField:
    name: str
    value: str
    typed: bool

    @property
    def label(self) -> str:
        return LABELS.get(self.name, self.name)

    @property
    def is_long(self) -> bool:
        return "\n" in self.value or "\r" in self.value or len(self.value) > _LONGEST_IN_ONE_ROW


@dataclass(frozen=True)
class KeptForm:
    action: str
    page: str  # the address of the page on which it was filled in
    fields: list[KeptField]
    uploads: list[str]  # the names of its file fields, which a page cannot fill in again

    @property
    def purpose(self) -> FormPurpose:
        route = self._route
        found = route and purpose(route.url_name or "", [field.name for field in self.fields])
        return found or FormPurpose("What you sent")

    @property
    def address(self) -> str:
        """The address of the agent that the form is about, or "" if there is none."""
        return str(self._route.kwargs.get("address", "")) if self._route else ""

    @property
    def _route(self) -> ResolverMatch | None:
        try:
            return resolve(unquote(urlsplit(self.action).path))
        except Resolver404:
            return None

    @property
    def sealed(self) -> str:
        """The form as a string for the sign-in page to carry. It is signed, so no other site can forge it."""
        return signing.dumps(asdict(self), salt=_SALT, compress=True)


def of(request: HttpRequest, more: Mapping[str, str] | None = None) -> KeptForm | None:
    """The posted form, or None if another site sent it or it has a password. `more` adds hidden fields."""
    try:
        if request.method != "POST" or not _is_same_origin(request):
            return None
        sent = request.POST
    except SuspiciousOperation:  # the error being reported is that the request cannot be read
        return None
    if any("password" in name for name in sent):
        return None
    fields = [
        KeptField(name, value, typed=name in LABELS and value != "")
        for name, values in sent.lists()
        for value in values
        if name not in OWN_FIELDS
    ]
    fields += [KeptField(name, value, typed=False) for name, value in (more or {}).items()]
    return KeptForm(request.get_full_path(), page_of(request), fields, list(request.FILES))


def unsealed(sealed: str) -> KeptForm | None:
    try:
        stored = signing.loads(sealed, salt=_SALT, max_age=_HOURS_VALID * 3600)
    except signing.BadSignature:
        return None
    return KeptForm(**stored | {"fields": [KeptField(**field) for field in stored["fields"]]})


def is_from_a_page(request: HttpRequest) -> bool:
    """Whether one of our pages sent the post. A program's post has no form id."""
    return not request.path_info.startswith("/api/") and bool(request.POST.get(ID_FIELD))


def page_of(request: HttpRequest) -> str:
    """The page on which a form was filled in. The address that it posts to may have no page."""
    page = request.POST.get(PAGE_FIELD, "")
    return page if is_on_this_site(page) else reverse("fleet")


def _is_same_origin(request: HttpRequest) -> bool:
    """Whether the post came from this site. A post with neither header is from a program, and passes."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    origin = request.headers.get("Origin")
    return origin is None or origin.partition("://")[2] == request.get_host()
