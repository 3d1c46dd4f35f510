from datetime import timedelta

from django.test import Client
from django.utils import timezone

from memory.models import LoginAttempt, SignInLink, User
from tests.support import make_agent

PASSWORD = "tulip-88-garden"


def choose(client, url, password=PASSWORD, **more):
    return client.post(url, {"new_password1": password, "new_password2": password, **more})


def log_in(password=PASSWORD, **more):
    return Client().post("/login/", {"username": "mate", "password": password, **more})


def test_an_invitation_sets_a_password_once(web):
    link = web.post("/people/", {"username": "mate"}).context["link"]
    assert Client().get(link.replace("/join/", "/login/")).status_code == 403
    assert "too common" in choose(Client(), link, "password").text
    assert [choose(Client(), link).status_code for _ in range(2)] == [302, 400]
    assert (log_in(next="/inbox/").url, log_in(next="//elsewhere.invalid").url) == ("/inbox/", "/")
    assert web.post("/people/", {"username": "MATE"}).status_code == 409


def test_a_reset_link_replaces_the_last_and_expires(web):
    first = web.post("/people/", {"username": "mate"}).context["link"]
    second = web.post(f"/people/{User.objects.get(username='mate').pk}/reset/").context["link"]
    assert [Client().get(link).status_code for link in (first, second)] == [400, 200]
    SignInLink.objects.update(expires_at=timezone.now())
    assert Client().get(second).status_code == 400


def test_the_owner_sets_a_password_and_then_needs_it_to_change_it(web):
    assert choose(web, "/account/").status_code == 302
    assert choose(web, "/account/", "another-77-one").status_code == 200
    assert choose(web, "/account/", "another-77-one", old_password=PASSWORD).status_code == 302


def test_logins_are_throttled(db):
    User.objects.create_user("mate", password=PASSWORD)
    assert [log_in("wrong").status_code for _ in range(5)] == [403] * 5
    assert log_in().status_code == 429
    LoginAttempt.objects.update(created_at=timezone.now() - timedelta(minutes=16))
    assert log_in().status_code == 302


def test_a_secret_is_masked_in_the_inbox_and_the_lists(web, root):
    path = make_agent(root)
    web.get("/")
    path.write_text(f"- Password: {PASSWORD}\n")
    for page in ("/inbox/", "/agents/ada/review/", "/agents/ada/blame/", "/agents/ada/activity/?q=password"):
        assert ("••••" in web.get(page).text, PASSWORD in web.get(page).text) == (True, False)
