from datetime import timedelta

from django.test import Client
from django.utils import timezone
from django.utils.html import strip_tags

from memory.models import LoginAttempt, Role, SignInLink, User
from memory.services.accounts import access_tokens
from memory.services.agents import agent_settings, open_agents
from tests.support import bullets, make_agent, open_agent, owner, signed_in, teammate

PASSWORD = "tulip-88-garden"


def choose(client, url, password=PASSWORD, **more):
    return client.post(url, {"new_password1": password, "new_password2": password, **more})


def log_in(password=PASSWORD, **more):
    return Client().post("/login/", {"username": "mate", "password": password, **more})


def test_an_invitation_sets_a_password_once(web):
    link = web.post("/people/", {"username": "mate"}).context["link"]
    assert Client().get(link.replace("/join/", "/login/")).status_code == 403
    assert "too common" in choose(Client(), link, "password").text
    assert choose(Client(), link).status_code == 302
    assert choose(Client(), link).status_code == 400
    assert log_in(next="/inbox/").url == "/inbox/"
    assert log_in(next="//elsewhere.invalid").url == "/"
    assert web.post("/people/", {"username": "MATE"}).status_code == 409


def test_a_reset_link_replaces_the_last_and_expires(web):
    first = web.post("/people/", {"username": "mate"}).context["link"]
    second = web.post(f"/people/{User.objects.get(username='mate').pk}/reset/").context["link"]
    assert Client().get(first).status_code == 400
    assert Client().get(second).status_code == 200
    SignInLink.objects.update(expires_at=timezone.now())
    assert Client().get(second).status_code == 400


def test_the_owner_sets_a_password_and_then_needs_it_to_change_it(web):
    assert choose(web, "/account/").status_code == 302
    assert choose(web, "/account/", "another-77-one").status_code == 200
    assert choose(web, "/account/", "another-77-one", old_password=PASSWORD).status_code == 302


def test_a_role_on_a_label_reaches_a_group_and_other_agents_are_in_no_count(web, root):
    make_agent(root, text=bullets(60))
    make_agent(root, "bob", bullets(60))
    mate = teammate(role=None)
    agent_settings.set_owner_and_labels(open_agent(), None, ["support"])
    web.post(f"/people/{mate.user.pk}/groups/", {"groups": "helpers"})
    web.post("/roles/", {"holder": "group:helpers", "role": Role.REVIEWER, "label": "Support"})
    client = signed_in(mate)
    assert open_agent("ada", mate).role == Role.REVIEWER
    assert client.get("/overview/").context["total"] == 1
    assert len(client.get("/search/?q=fact").context["hits"]) == 1
    assert 'class="tag">1<' in client.get("/").text
    real = client.get("/agents/bob/", headers={"HX-Request": "true"})
    imagined = client.get("/agents/cyd/", headers={"HX-Request": "true"})
    assert real.status_code == 404
    assert real.text == imagined.text.replace("cyd", "bob")


def test_deactivating_ends_logins_and_tokens_for_good_and_is_refused_for_the_owner(web):
    mate = teammate()
    client = signed_in(mate)
    header = {"Authorization": f"Bearer {access_tokens.create_personal(mate)}"}
    assert client.get("/").status_code == 200
    assert client.get("/api/v1/agents", headers=header).status_code == 200
    web.post(f"/people/{mate.user.pk}/active/")
    assert not User.objects.get(pk=mate.user.pk).is_active
    web.post(f"/people/{mate.user.pk}/active/", {"active": ""})
    assert User.objects.get(pk=mate.user.pk).is_active
    assert client.get("/").status_code == 302
    assert client.get("/api/v1/agents", headers=header).status_code == 401
    assert web.post(f"/people/{owner().user.pk}/active/").status_code == 403


def test_logins_are_throttled(db):
    User.objects.create_user("mate", password=PASSWORD)
    for _ in range(5):
        assert log_in("wrong").status_code == 403
    assert log_in().status_code == 429
    LoginAttempt.objects.update(created_at=timezone.now() - timedelta(minutes=16))
    assert log_in().status_code == 302


def test_the_rules_for_a_password_are_said_before_one_is_typed(web):
    assert "At least 8 characters" in web.get("/account/").text
    assert "at least 8 characters" in choose(web, "/account/", "tulip-8").text


def test_a_persons_row_has_the_roles_that_their_groups_give(web):
    mate = teammate(role=Role.VIEWER)
    web.post(f"/people/{mate.user.pk}/groups/", {"groups": "helpers"})
    web.post("/roles/", {"holder": "group:helpers", "role": Role.REVIEWER, "label": "support"})
    teammate("other", role=None)
    _, _, _, of_mate, of_other = web.get("/people/").text.partition("</table>")[0].split("<tr>")
    assert "viewer of all agents" in of_mate
    assert "reviewer of label support through helpers" in strip_tags(of_mate)
    assert "no role yet" in of_other


def test_roles_are_not_offered_while_the_owner_is_alone(web):
    assert "Give the role" not in web.get("/people/").text
    teammate()
    assert "Give the role" in web.get("/people/").text


def test_a_token_that_is_bound_to_a_user_shows_that_user(web, root):
    make_agent(root)
    access_tokens.create(open_agents.open_agent("ada", owner(), user="<Zoë>"))
    assert "only for the user &lt;Zoë&gt;" in web.get("/tokens/").text
