"""The routes with which a script creates agents, and sets their policy, owner and labels."""

from typing import cast

from ninja import Router, Status
from pydantic import Field

from memory.api.base import ApiRequest, PersonalTokenAuth
from memory.api.schemas import AgentSummary, answers
from memory.api.strict_parameters import Body
from memory.models import Policy
from memory.services.agents import open_agents, provisioning
from memory.services.agents.provisioning import Stewardship

router = Router(auth=PersonalTokenAuth(), tags=["Administration"])


class AgentChanges(Body):
    """What is left out stays as it is."""

    policy: Policy | None = None
    owner: str | None = Field(None, description="A person's name, or null for nobody.")
    labels: list[str] | None = Field(
        None, max_length=100, description="These labels replace the ones that the agent has."
    )

    def stewardship(self) -> Stewardship:
        given = self.model_dump(include={"policy", "labels"}, exclude_none=True)
        return cast(Stewardship, given | self.model_dump(include={"owner"}, exclude_unset=True))


class WantedAgent(AgentChanges):
    """The name, content and template are used only if the agent is new."""

    name: str = Field("", max_length=200)
    content: str | None = None
    template: str | None = None


class AgentDetails(AgentSummary):
    policy: Policy
    owner: str | None
    labels: list[str]
    archived: bool


@router.get("/agents/{id}", response=answers(AgentDetails))
def get_agent(request: ApiRequest, id: str) -> dict[str, object]:
    """The agent, with its policy, owner and labels."""
    agent = open_agents.open_agent(id, request.auth)
    open_agents.require_folder(agent)
    return provisioning.describe(agent)


@router.put("/agents/{id}", response={**answers(AgentDetails), 201: AgentDetails})
def put_agent(
    request: ApiRequest, id: str, body: WantedAgent, anew: bool = False
) -> Status[dict[str, object]]:
    """Create the agent unless it exists, and set what is given. Repeating it never touches the memory."""
    agent, created = provisioning.ensure(
        id,
        request.auth,
        body.stewardship(),
        name=body.name,
        text=body.content,
        template=body.template,
        anew=anew,
    )
    return Status(201 if created else 200, provisioning.describe(agent))


@router.patch("/agents/{id}", response=answers(AgentDetails))
def patch_agent(request: ApiRequest, id: str, body: AgentChanges) -> dict[str, object]:
    """Set the policy, owner or labels of an agent that exists."""
    agent = open_agents.open_agent(id, request.auth)
    return provisioning.describe(provisioning.change(agent, body.stewardship()))
