"""The routes with which a script reads the inbox and the audit log. No route makes a decision."""

from datetime import date
from typing import Annotated, Literal

from django.db.models import QuerySet
from ninja import Query, Router, Schema
from ninja.pagination import paginate
from pydantic import AfterValidator, Field

from memory.api import schemas
from memory.api.base import ApiRequest, PersonalTokenAuth
from memory.api.pagination import Paging
from memory.api.schemas import answers
from memory.core.text import printable
from memory.models import Action, AuditEntry
from memory.services.agents import fleet
from memory.services.oversight import audit_log
from memory.services.review import entries, inbox

router = Router(auth=PersonalTokenAuth(), tags=["Administration"])

_Words = Annotated[str, AfterValidator(printable)]


class InboxItem(Schema):
    kind: Literal["proposal", "changes", "users"] = Field(
        description="The value `users` means all users' routine changes."
    )
    agent: str
    memories: list[str]
    proposal_id: int | None
    author: str | None
    since: str
    risky: bool
    findings: list[schemas.Finding]


class AuditFilter(Schema):
    person: _Words = Field("", description="Only entries for what this person or agent did.")
    about: _Words = Field("", description="Only entries about the access of this person, group or label.")
    agent: _Words = ""
    action: Action | None = None
    q: _Words = ""
    since: date | None = None
    until: date | None = None
    after: int | None = Field(
        None, ge=0, lt=2**63, description="Only entries with a higher id than this, lowest first."
    )


class AuditItem(Schema):
    id: int
    created_at: str
    person: str
    action: str
    agent: str
    detail: str
    times: int


@router.get("/inbox", response=answers(list[InboxItem]))
@paginate(Paging, describe=entries.describe)
def get_inbox(request: ApiRequest, owner: str = "", label: str = "") -> inbox.Inbox:
    """What waits for a reviewer, riskiest first. Only people decide on it, in the dashboard."""
    fleet.catch_up_fully()
    return inbox.Inbox(request.auth, owner=owner, label=label.lower())


@router.get("/audit", response=answers(list[AuditItem]))
@paginate(Paging, describe=audit_log.describe)
def get_audit(request: ApiRequest, wanted: Query[AuditFilter]) -> QuerySet[AuditEntry]:
    """The audit log, newest first. To follow it, pass the last id that you got as `after`."""
    return audit_log.entries(request.auth, **wanted.model_dump(exclude_none=True))
