"""The routes that `sync` uses. They take a machine's token, which no other route does."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Router, Schema

from memory.api.base import HeaderAuth
from memory.core import queues
from memory.core.store.mirrors import Profile
from memory.services.accounts import access_tokens
from memory.services.machines import exchange, links
from memory.services.machines.links import Syncing


class MachineRequest(HttpRequest):
    auth: Syncing


class MachineAuth(HeaderAuth):
    def authenticate(self, request: HttpRequest, token: str) -> Syncing:
        return Syncing(*access_tokens.authenticate_machine(token))


class LinkBody(Schema):
    agent: str
    profile: dict[str, Any]
    joining: str = ""


class OfferBody(Schema):
    agent: str
    id: UUID
    memory: str
    content: str | None
    mark: str
    base_text: str | None = None


class ArrivedBody(Schema):
    agent: str
    marks: dict[str, str]


router = Router(auth=MachineAuth())


@router.get("/sync", include_in_schema=False)
def sync_state(request: MachineRequest) -> dict[str, Any]:
    links.note_seen(request.auth.machine)
    return links.state(request.auth)


@router.post("/sync/link", include_in_schema=False)
def sync_link(request: MachineRequest, body: LinkBody) -> dict[str, Any]:
    return {"id": links.link(request.auth, body.agent, Profile.load(body.profile), body.joining).id}


@router.post("/sync/exchange", include_in_schema=False)
def sync_exchange(request: MachineRequest, body: OfferBody) -> dict[str, Any]:
    offer = exchange.Offer(body.id, body.memory, body.content, body.mark, body.base_text)
    with queues.impatient():  # the machine's other agents wait for this answer
        return asdict(exchange.exchange(request.auth, body.agent, offer))


@router.post("/sync/arrived", include_in_schema=False)
def sync_arrived(request: MachineRequest, body: ArrivedBody) -> dict[str, Any]:
    links.note_arrived(request.auth, body.agent, body.marks)
    return {}
