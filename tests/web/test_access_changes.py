"""Access never surprises, and the audit log says how it came about."""

import os
import shutil
import time
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.test import Client
from django.utils import timezone

from memory.core.errors import InvalidInput, NotFound
from memory.models import Action, AuditEntry, Grant, Label, Purpose, Role, SignInLink, Token, User
from memory.services.accounts import access_tokens, grants, people, signin
from memory.services.agents import agent_settings, lifecycle
from memory.services.writes import write_path
from tests.callers import live
from tests.pages import Forms
from tests.support import make_agent, open_agent, owner, signed_in, teammate

PASSWORD = "tulip-88-garden"


def log_in(name, password=PASSWORD):
    return Client().post("/login/", {"username": name, "password": password}).status_code


def audited(web, **query):
    return [entry.detail for entry in web.get("/audit/", query).context["page"]]


def test_only_the_owner_issues_the_owners_password_link(web):
    reset = f"/people/{owner().user.pk}/reset/"
    admin = signed_in(teammate(role=Role.ADMIN))
    assert reset not in admin.get("/people/").text
    assert admin.post(reset).status_code == 403
    assert SignInLink.objects.count() == 0
    assert web.post(reset).context["link"]


def test_an_invitation_gives_only_the_scope_that_was_chosen_and_says_which(web, root):
    make_agent(root)
    page = web.get("/people/")
    assert "selected" not in page.text
    form = Forms(page).posting_to("/people/") | {"scope": ""}
    assert "who has no role yet" in web.post("/people/", form | {"username": "ann", "role": ""}).text
    reviewer = form | {"username": "ben", "role": Role.REVIEWER}
    refused = web.post("/people/", reviewer)
    assert "Choose which agents" in refused.text
    assert Forms(refused).posting_to("/people/")["username"] == "ben"
    assert "selected>reviewer" in refused.text
    assert "Name the agent" in web.post("/people/", reviewer | {"scope": "agent"}).text
    reviewer |= {"scope": "agent", "label": "typed, and then hidden"}
    assert web.post("/people/", reviewer | {"agent": "nobody"}).status_code == 404
    assert not User.objects.filter(username="ben").exists()
    assert "who is reviewer of ada" in web.post("/people/", reviewer | {"agent": "ada"}).text
    web.post("/people/", reviewer | {"username": "cyd", "scope": "all", "agent": "ada"})
    assert sorted(map(str, Grant.objects.all())) == [
        "ben is reviewer of ada",
        "cyd is reviewer of all agents",
    ]


def test_no_role_passes_to_a_namesake(web, root):
    make_agent(root)
    direct = teammate("direct", agent=open_agent().record)
    agent_settings.set_owner_and_labels(open_agent(), direct.user, ["support"])
    labelled = teammate("labelled", label=Label.objects.get())
    shutil.rmtree(root / "ada")
    assert open_agent("ada", direct).record.gone
    lifecycle.create("ada", owner())
    for person in (direct, labelled):
        with pytest.raises(NotFound):
            open_agent("ada", person)
    assert open_agent().record.owner is None
    assert "a new agent has the name" in audited(web, about="direct")[0]


def test_deactivating_lists_the_agent_tokens_that_they_made_and_offers_to_revoke_them(web, root):
    make_agent(root)
    mate = teammate(role=Role.ADMIN)
    theirs = access_tokens.create(open_agent("ada", mate), name="nightly job")
    mine = access_tokens.create(open_agent(), name="my own")
    page = web.post(f"/people/{mate.user.pk}/active/", follow=True)
    assert "Still working: 1 agent token" in page.text
    assert "nightly job" in page.text
    assert "my own" not in page.text

    action = f"/people/{mate.user.pk}/tokens/revoke/"
    assert "nightly job" not in web.post(action, Forms(page).posting_to(action), follow=True).text
    for secret, status in ((theirs, 401), (mine, 200)):
        assert (
            Client().get("/api/v1/agents", headers={"Authorization": f"Bearer {secret}"}).status_code
            == status
        )


def test_the_log_says_who_gave_a_person_access_also_through_groups_and_labels(web, root):
    make_agent(root)
    make_agent(root, "bob")
    admin = teammate("Zoë", Role.ADMIN)
    ed, eddy = teammate("Ed", None), teammate("eddy", None)
    web.post(f"/people/{ed.user.pk}/groups/", {"groups": "helpers"})
    grants.give(admin, Group.objects.get(), Role.EDITOR, label="support")
    agent_settings.set_owner_and_labels(open_agent(), None, ["support"])
    agent_settings.set_owner_and_labels(open_agent("bob"), None, ["sales"])
    grants.give(admin, eddy.user, Role.VIEWER, label="sales")
    assert audited(web, about="ED") == [
        "Owner: nobody. Labels: support",
        "Gave a role: group helpers is editor of label support",
        "Set the groups of Ed: helpers",
    ]
    assert audited(web, about="ed", person="ZOË") == ["Gave a role: group helpers is editor of label support"]
    assert audited(web, q="VIEWER sales") == ["Gave a role: eddy is viewer of label sales"]


def test_refused_tokens_and_throttled_logins_are_summed(web, root):
    make_agent(root)
    revoked = access_tokens.create(open_agent())
    access_tokens.revoke(owner(), revoked)
    for secret in [revoked] * 3 + ["wm_one", "wm_another"]:
        Client().get("/api/v1/agents", headers={"Authorization": f"Bearer {secret}"})
    for _ in range(9):
        log_in("owner", "wrong")
    summed = AuditEntry.objects.filter(action=Action.REFUSAL).exclude(detail__contains="failed login")
    assert set(summed.values_list("person", "detail", "times")) == {
        ("ada", f"Token {Token.objects.get().pk} is revoked", 3),
        ("unknown", "An unknown token", 2),
        ("owner", "A throttled login from 127.0.0.1", 4),
    }
    assert "4 times within an hour" in web.get("/audit/").text


def test_each_bar_equals_its_list_and_an_edit_noticed_late_has_one_date(web, root):
    def written(path, days_ago):
        os.utime(path, (time.time() - days_ago * 86400,) * 2)

    written(make_agent(root), 5)
    make_agent(root, "bob")
    open_agent()
    written(make_agent(root, text="- edited while the server was down\n"), 2)
    edit = open_agent().memory.head
    write_path.save(open_agent("bob"), "- by a person\n")
    live(name="bob").rewrite("- by the agent\n")

    days = web.get("/overview/").context["days"]
    assert [day.total for day in days[-6:]] == [1, 0, 0, 1, 0, 3]
    for day in days[-6:]:
        assert len(audited(web, action="write", since=day.date, until=day.date)) == day.total
    assert edit.created_at.date() == timezone.localdate() - timedelta(days=2)
    assert "noticed 2" in audited(web, since=edit.created_at.date(), until=edit.created_at.date())[0]
    viewer = signed_in(teammate(role=Role.VIEWER, agent=open_agent().record))
    assert sum(day.total for day in viewer.get("/overview/").context["days"]) == 2


def test_a_group_in_another_case_is_matched_and_a_mistyped_one_is_asked_about(web):
    action = f"/people/{teammate().user.pk}/groups/"
    form = Forms(web.get("/people/")).posting_to(action)
    web.post(action, form | {"groups": "Helpers"})
    web.post(action, form | {"groups": "HELPERS"})
    asked = web.post(action, form | {"groups": "helpres"})
    assert "Did you mean “Helpers”?" in asked.text
    assert [group.name for group in Group.objects.all()] == ["Helpers"]
    web.post(action, Forms(asked).posting_to(action))
    assert Group.objects.count() == 2


def test_a_mistyped_label_is_asked_about_on_a_page_and_told_to_a_program(web, root):
    make_agent(root)
    teammate(role=None)
    agent_settings.set_owner_and_labels(open_agent(), None, ["support"])
    sent = {"holder": "person:mate", "role": Role.VIEWER, "label": "suport"}
    assert "Did you mean “support”?" in web.post("/roles/", sent | {"form_id": "1"}).text
    settings = {"policy": "open", "labels": "supprot", "form_id": "1"}
    assert "Did you mean “support”?" in web.post("/agents/ada/review/settings/", settings).text
    assert Label.objects.count() == 1
    assert "Did you mean “support”?" in web.post("/roles/", sent, follow=True).text
    assert str(Grant.objects.get()) == "mate is viewer of label suport"


def test_a_name_signs_in_in_any_case_and_a_reset_link_ends_a_lockout(web):
    user = User.objects.create_user("Éd", password=PASSWORD)
    assert log_in("éd") == 302
    for _ in range(5):
        log_in("éD", "wrong")
    assert log_in("Éd") == 429
    link = web.post(f"/people/{user.pk}/reset/").context["link"]
    Client().post(link, {"new_password1": "another-77-one", "new_password2": "another-77-one"})
    assert log_in("Éd", "another-77-one") == 302


def test_a_password_link_ends_with_its_issuers_account(web):
    leaver = teammate("leaver", Role.ADMIN)
    token = people.reset_link(leaver, teammate("pal", Role.ADMIN).user.pk)
    assert signin.link_for(token, Purpose.PASSWORD).user.username == "pal"
    web.post(f"/people/{leaver.user.pk}/active/")
    with pytest.raises(InvalidInput, match="Get a new one"):
        people.set_password_by_link(token, "tulip-88-garden")


def test_two_admins_changes_to_a_persons_groups_are_both_kept(web):
    mate = teammate().user
    for shown, groups in (("", "finance, legal"), ("", "support"), ("finance, legal", "finance")):
        web.post(f"/people/{mate.pk}/groups/", {"shown": shown, "groups": groups})
    assert sorted(group.name for group in mate.groups.all()) == ["finance", "support"]
