"""What holds for all forms: once only, whole or not at all, and nothing typed is lost."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.db import OperationalError, connection, transaction
from django.test import Client
from django.urls import resolve

from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.text import version_of
from memory.models import (
    Action,
    AgentRecord,
    AuditEntry,
    Comment,
    Correction,
    Policy,
    Purge,
    Submission,
    Token,
    User,
)
from memory.services import submissions
from memory.services.review import comments
from memory.web import form_labels, form_recovery
from tests.pages import Forms, press
from tests.support import make_agent, open_agent, owner, signed_in, teammate
from tests.web.test_routes import EXPECTED, MARKER, ROUTES, filled, world  # noqa: F401

PASSWORD = "tulip-88-garden"
FORMS = [name for name, (_, post) in EXPECTED.items() if post and not name.startswith("api:")]


def state(root):
    """Every file and row, less logins, refusals in the audit log, and the note that a form was sent."""
    rows = {
        model: list(model.objects.order_by("pk").values())
        for model in apps.get_models()
        if model not in (Session, Submission, AuditEntry)
    }
    rows[AuditEntry] = list(AuditEntry.objects.exclude(action=Action.REFUSAL).values())
    for memory in rows[apps.get_model("memory.MemoryRecord")]:
        # Merely looking at a memory changes these.
        for name in ("settled", "files_digest", "file_stamp", "last_stamp", "revision"):
            del memory[name]
    return rows, {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@contextmanager
def undone_afterwards(root):
    saved = shutil.copytree(root, root.with_name("saved"))
    with transaction.atomic():
        open_agent()
        open_agent("bob")
        yield
        transaction.set_rollback(True)
    shutil.rmtree(root)
    saved.rename(root)
    cache.clear()


def sent_to(name, fields):
    own = {
        "template": {"version": version_of(DEFAULT_TEMPLATE)},
        "correct": {"apply": "", "replacement": "another line"},
        "account": {"new_password1": PASSWORD, "new_password2": PASSWORD},
        "machines": {"name": "desktop"},
        "agent": {"content": "- typed\n"},
    }
    return fields | own.get(name, {}) | {"form_id": "1", "form_page": "/"}


@pytest.mark.slow
def test_every_form_posted_twice_does_its_work_once(world, root):  # noqa: F811
    _, ids, fields = world
    worked = set()
    for name in FORMS:
        with undone_afterwards(root):
            client = signed_in(owner())
            url, sent = filled(ROUTES[name], ids), sent_to(name, fields)
            before = state(root)
            first = client.post(url, sent)
            once = state(root)
            double_click = client.post(url, sent)
            cache.clear()
            reload = client.post(url, sent)
            assert state(root) == once, name
            if once != before and first.status_code < 400:
                worked.add(name)
                assert double_click.content == first.content, name
                assert double_click.get("Location") == first.get("Location"), name
                assert reload.status_code == 302, name
    repeatable = {
        "correct",
        "purge",
        "comment",
        "proposal-comment",
        "tokens",
        "connect",
        "machines",
        "people",
    }
    assert worked >= repeatable | {"people-reset", "buffer-store", "buffer-tick", "agent", "create"}


@pytest.mark.slow
def test_a_refused_form_has_saved_nothing(world, root):  # noqa: F811
    _, ids, fields = world
    too_long = "!" * 5000
    spoilers = ["labels", "groups", "label", "agent", "name", "note", "replacement", "days", "reason"]
    refused = set()
    for name in FORMS:
        with undone_afterwards(root):
            client = signed_in(owner())
            before = state(root)
            sent = sent_to(name, fields) | {"policy": "frozen"} | dict.fromkeys(spoilers, too_long)
            if client.post(filled(ROUTES[name], ids), sent).status_code >= 400:
                refused.add(name)
                assert state(root) == before, name
    assert refused >= {
        "stewardship",
        "people",
        "people-groups",
        "grant",
        "create",
        "correct",
        "tokens",
        "agent",
    }


def test_every_form_on_every_page_has_an_id_and_knows_its_page(world, web):  # noqa: F811
    _, ids, _ = world
    count = 0
    for name, (get, _) in EXPECTED.items():
        if get and not name.startswith("api") and name != "package":  # a package is a download
            page = filled(ROUTES[name], ids)
            for form in Forms(web.get(page)).posting:
                count += 1
                assert len(form.fields["form_id"]) == 32, (page, form.action)
                assert form.fields["form_page"] == page
                assert lacking_words(form) == [], "Add them to memory/web/form_labels.py."
    assert count > 60


def lacking_words(form):
    """What could not be named if the form were offered again. An empty one, or a password, never is."""
    names = {name for name, _ in (*form.values, *form.choices)} - set(form_recovery.OWN_FIELDS)
    if any("password" in name for name in names):
        return []
    lacking = [name for name in form.typed if name not in form_labels.LABELS]
    for button in form.buttons:
        route = resolve((button.get("formaction") or form.action).partition("?")[0]).url_name
        if (names or "name" in button) and not form_labels.purpose(route, []):
            lacking.append(route)
    return lacking


def comment_form(client):
    fields = Forms(client.get("/agents/ada/review/?line=1")).posting_to("/agents/ada/threads/")
    return fields | {"text": "Is this <b>so</b>?\r\nI doubt it."}


def test_the_same_words_from_a_fresh_page_or_from_a_program_are_a_new_submission(web, root):
    make_agent(root, text=f"- {MARKER}\n")
    for _ in range(2):
        web.post("/agents/ada/threads/", comment_form(web))
        web.post("/agents/ada/threads/", {"text": "Again", "line": MARKER})
    assert Comment.objects.count() == 4


def test_a_reload_after_a_token_makes_no_other_and_does_not_show_it_again(web):
    fields = Forms(web.get("/tokens/")).posting_to("/tokens/")
    secret = web.post("/tokens/", fields).context["secret"]
    assert secret in web.post("/tokens/", fields).text
    cache.clear()
    reloaded = web.post("/tokens/", fields, follow=True)
    assert reloaded.redirect_chain == [("/tokens/", 302)]
    assert "sent already" in reloaded.text
    assert secret not in reloaded.text
    assert Token.objects.count() == 1


def test_undo_after_a_double_click_on_apply_undoes_the_correction(web, root):
    path = make_agent(root, text="- Uses MySQL\n")
    asked = Forms(web.get("/search/?q=MySQL")).posting_to("/corrections/") | {"replacement": "Postgres"}
    web.post("/corrections/", asked)
    cache.clear()
    plan = Forms(web.post("/corrections/", asked)).posting_to("/corrections/")  # a preview may be reloaded
    web.post("/corrections/", plan | {"apply": ""})
    shown = web.post("/corrections/", plan | {"apply": ""}).url
    assert Correction.objects.count() == 1
    assert path.read_text() == "- Uses Postgres\n"
    web.post(shown)
    assert path.read_text() == "- Uses MySQL\n"


def test_a_scripts_retry_after_a_lost_answer_repeats_nothing(web, root):
    make_agent(root)
    sent = {"item_content": "Call Ben", "form_id": "1"}
    web.post("/agents/ada/buffer/store/", sent, headers={"HX-Request": "true"})
    cache.clear()
    retry = web.post("/agents/ada/buffer/store/", sent, headers={"HX-Request": "true"})
    assert retry.status_code == 204
    assert "sent already" in retry["HX-Trigger"]
    assert len(open_agent().record.buffers.get().items) == 1


@pytest.mark.django_db(transaction=True)
def test_a_second_click_waits_for_the_first_and_gets_its_answer(root, monkeypatch):
    make_agent(root)
    clients = [signed_in(owner()) for _ in range(2)]
    fields = comment_form(clients[0])
    second_is_waiting = threading.Event()
    start = comments.start

    def slow_start(*arguments, **options):
        assert second_is_waiting.wait(20)
        return start(*arguments, **options)

    class Clock:
        monotonic = staticmethod(submissions.time.monotonic)

        @staticmethod
        def sleep(seconds):
            second_is_waiting.set()
            threading.Event().wait(seconds)

    def click(client):
        try:
            return client.post("/agents/ada/threads/", fields)
        finally:
            connection.close()

    monkeypatch.setattr(comments, "start", slow_start)
    monkeypatch.setattr(submissions, "time", Clock)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(click, clients)
    assert first.url == second.url
    assert Comment.objects.count() == 1


def test_a_form_that_a_crash_cut_short_is_not_done_again_and_says_so(web, root, monkeypatch):
    make_agent(root)
    fields = comment_form(web)
    web.post("/agents/ada/threads/", fields)
    Submission.objects.update(leads_to="")
    monkeypatch.setattr(submissions, "WAIT_SECONDS", 0)
    assert "was interrupted" in web.post("/agents/ada/threads/", fields).text
    assert Comment.objects.count() == 1


def test_a_bad_label_leaves_the_policy_and_the_refusal_offers_the_form_again(web, root):
    make_agent(root)
    action = "/agents/ada/review/settings/"
    fields = Forms(web.get("/agents/ada/settings/")).posting_to(action)
    refused = web.post(action, fields | {"policy": "frozen", "labels": "good, b@d"})
    assert refused.status_code == 400
    assert AgentRecord.objects.get().policy == Policy.OPEN
    again = Forms(refused).posting_to(action)
    assert again["labels"] == "good, b@d"
    web.post(action, again | {"labels": "good"})
    assert AgentRecord.objects.get().policy == Policy.FROZEN


def test_a_post_while_signed_out_keeps_its_text_through_signing_in(db, root):
    make_agent(root)
    mate = teammate()
    mate.user.set_password(PASSWORD)
    mate.user.save()
    client = Client(enforce_csrf_checks=True)
    client.force_login(mate.user)
    typed = comment_form(client)
    Session.objects.all().delete()

    signed_out = client.post("/agents/ada/threads/", typed)
    assert signed_out.status_code == 401
    assert Forms(signed_out).posting_to("/agents/ada/threads/")["text"] == typed["text"]
    login = Forms(signed_out).posting_to("/login/") | {"username": "mate", "password": "a slip"}
    wrong = client.post("/login/", login)
    assert "a slip" not in wrong.text
    back = client.post("/login/", Forms(wrong).posting_to("/login/") | {"password": PASSWORD})
    assert Comment.objects.count() == 0
    client.post("/agents/ada/threads/", Forms(back).posting_to("/agents/ada/threads/"))
    assert Comment.objects.get().text == "Is this <b>so</b>?\nI doubt it."


def test_a_kept_form_names_its_fields_as_pages_do_and_shows_no_others(client, db):
    sent = {"item_content": "Call Ben", "buffer_type": "episodic", "form_id": "1"}
    page = client.post("/agents/ada/buffer/store/", sent)
    assert "Store an item in the buffer" in page.text
    assert "New item <input" in page.text
    (form,) = (each for each in Forms(page).posting if each.action.endswith("/store/"))
    assert form.typed == ["item_content"]
    assert form.fields["buffer_type"] == "episodic"


def test_a_kept_purge_says_that_it_purges_and_a_kept_preview_does_not(web, root):
    path = make_agent(root, text=f"- {PASSWORD}\n")
    previewed = web.post("/purge/", {"phrase": PASSWORD, "preview": ""})
    Session.objects.all().delete()
    assert "cannot be undone" not in press(web, previewed, "Show where it is").text
    offered = press(web, previewed, "Purge")
    assert "cannot be undone" in offered.text
    assert PASSWORD in path.read_text()
    press(signed_in(owner()), offered, "Purge it for good")
    assert PASSWORD not in path.read_text()


def test_signing_in_after_a_post_with_nothing_typed_leads_to_its_page(client, db):
    sent = {"form_id": "1", "form_page": "/agents/ada/"}
    assert client.post("/agents/ada/archive/", sent).url == "/login/?next=/agents/ada/"


@pytest.mark.parametrize(
    ("headers", "is_kept"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, True),
        ({"Origin": "http://testserver"}, True),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Origin": "http://elsewhere.invalid"}, False),
        ({"Origin": "null"}, False),
    ],
)
def test_a_form_with_a_stale_token_is_offered_again_unless_another_site_sent_it(db, headers, is_kept):
    client = Client(enforce_csrf_checks=True)
    client.force_login(owner().user)
    refused = client.post("/people/", {"username": "newcomer"}, headers=headers)
    assert refused.status_code == 403
    assert ("newcomer" in refused.text) == is_kept
    assert User.objects.count() == 1


def test_an_agent_that_starts_with_purged_text_leaves_no_folder(web, root):
    web.post("/purge/", {"phrase": PASSWORD})
    refused = web.post("/new/", {"agent_id": "cyd", "start": "template", "template": f"- {PASSWORD}\n"})
    assert refused.status_code == 400
    assert Purge.objects.count() == 1
    assert not (root / "cyd").exists()


def test_a_comment_is_kept_when_the_database_refuses(web, root, monkeypatch):
    def busy(*arguments, **options):
        raise OperationalError("database is locked")

    make_agent(root)
    typed = comment_form(web)
    with monkeypatch.context() as patch:
        patch.setattr(comments, "start", busy)
        refused = web.post("/agents/ada/threads/", typed)
    assert refused.status_code == 503
    web.post("/agents/ada/threads/", Forms(refused).posting_to("/agents/ada/threads/"))
    assert Comment.objects.get().text.endswith("I doubt it.")
