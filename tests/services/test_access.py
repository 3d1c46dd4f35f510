import pytest
from django.contrib.auth.models import Group

from memory.models import Role, Source, User
from memory.services import access
from memory.services.access import Actor
from memory.services.accounts import grants
from memory.services.agents import agent_settings
from tests.support import make_agent, open_agent, owner, teammate

pytestmark = pytest.mark.django_db


def test_an_agents_reviewers_are_those_who_have_that_role_on_it(root):
    make_agent(root)
    make_agent(root, "bob")
    ada, bob = open_agent().record, open_agent("bob").record
    agent_settings.set_owner_and_labels(open_agent(), None, ["support"])
    scopes = [{}, {"agent": ada}, {"agent": bob}, {"label": "support"}, {"label": "sales"}]
    for number, scope in enumerate(scopes):
        for role in Role:
            name = f"{role.label}-{number}"
            grants.give(owner(), teammate(name, None).user, role, **scope)
            group = Group.objects.create(name=name)
            group.user_set.add(teammate(f"member-{name}", None).user)
            grants.give(owner(), group, role, **scope)
    roles = {user: access.role_of(Actor.person(user, Source.BROWSER), ada) for user in User.objects.all()}
    expected = {user for user, role in roles.items() if role and role >= Role.REVIEWER}
    assert len(expected) == 13
    assert set(access.reviewers_of(ada)) == expected
