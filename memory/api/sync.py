"""The routes that `sync` uses. They need a machine's token, which no other route accepts."""

from dataclasses import asdict
from typing import Annotated, Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from memory.api.base import HeaderAuth
from memory.api.strict_parameters import Body
from memory.core import lock_queues
from memory.core.store.mirrors import Profile
from memory.services.accounts import access_tokens
from memory.services.machines import exchange, links
from memory.services.machines.links import Syncing
from memory.services.machines.offers import Offer

Digest = Annotated[str | None, Field(pattern="^[0-9a-f]*$")]


class MachineRequest(HttpRequest):
    auth: Syncing


class MachineAuth(HeaderAuth):
    def authenticate(self, request: HttpRequest, token: str) -> Syncing:
        return Syncing(*access_tokens.authenticate_machine(token))


class LinkBody(Body):
    agent: str
    profile: dict[str, Any]
    joining: str = ""


class FormerName(Body):
    memory: str
    mark: str
    base_text: str | None = None
    digest: Digest = None


class OfferBody(Body):
    agent: str
    id: UUID
    memory: str
    content: str | None
    mark: str
    trail: list[str] = Field([], max_length=1_000)
    base_text: str | None = None
    gone: list[FormerName] = Field([], max_length=100)
    digest: Digest = None


class ArrivedBody(Body):
    agent: str
    marks: dict[str, str]
    problems: dict[str, str] = {}


class GoneBody(Body):
    agent: str


router = Router(auth=MachineAuth())


@router.get("/sync", include_in_schema=False)
def sync_state(
    request: MachineRequest, protocol: int = 1, installation: str = "", host: str = ""
) -> dict[str, Any]:
    """Each round of `sync` starts here. Clients of protocol 1 did not send `protocol`."""
    links.check_protocol(protocol)
    links.check_computer(request.auth.machine, [installation, host])
    links.note_seen(request.auth.machine)
    return links.state(request.auth)


@router.post("/sync/link", include_in_schema=False)
def sync_link(request: MachineRequest, body: LinkBody) -> dict[str, Any]:
    return {"id": links.link(request.auth, body.agent, Profile.load(body.profile), body.joining).id}


@router.post("/sync/exchange", include_in_schema=False)
def sync_exchange(request: MachineRequest, body: OfferBody) -> dict[str, Any]:
    gone = [
        Offer(body.id, each.memory, body.content, each.mark, base_text=each.base_text, digest=each.digest)
        for each in body.gone
    ]
    offer = Offer(
        body.id, body.memory, body.content, body.mark, body.trail, body.base_text, gone, body.digest
    )
    with lock_queues.impatient():  # the machine's other agents wait for this answer
        return asdict(exchange.exchange(request.auth, body.agent, offer))


@router.post("/sync/arrived", include_in_schema=False)
def sync_arrived(request: MachineRequest, body: ArrivedBody) -> dict[str, Any]:
    links.note_arrived(request.auth, body.agent, body.marks, body.problems)
    return {}


@router.post("/sync/gone", include_in_schema=False)
def sync_gone(request: MachineRequest, body: GoneBody) -> dict[str, Any]:
    exchange.note_checkout_gone(request.auth, body.agent)
    return {}
