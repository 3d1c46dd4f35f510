import re
import socket
import threading
import time
from datetime import timedelta

import httpx2
import pytest
from django.urls import reverse
from django.utils import timezone

from memory.core.errors import Conflict, InvalidInput
from memory.core.model_tidying import questions
from memory.models import AuditEntry, Proposal, Role, RunState, TidyRun, Version
from memory.services import llm_endpoint
from memory.services.llm_endpoint import ModelFailed
from memory.services.oversight import erasure, purges
from memory.services.review import open_findings
from memory.services.tidying import model_runs
from memory.services.writes import write_path
from tests.scripted_model import KEY, Reply, saying, suggesting
from tests.support import (
    bullets,
    eventually,
    make_agent,
    open_agent,
    owner,
    run,
    run_failing,
    signed_in,
    teammate,
)

TEXT = "- Likes tea\n- Drinks green tea daily\n- Password: tulip-88-garden\n"
MERGE = {"op": "merge", "lines": [1, 2], "text": "Likes green tea, and drinks tea daily"}
INVENTED = {"op": "replace", "lines": [1, 2], "text": "Drinks tea with Mallory"}
PAGE = "/agents/ada/tidy/"

with_threads = pytest.mark.django_db(transaction=True)


def tidy(agent=None):
    agent = agent or open_agent()
    request = model_runs.request_for(agent)
    return model_runs.carry_out(model_runs.claim(agent, request, model_runs.latest(agent)), agent, request)


def wait_for_the_thread():
    for thread in threading.enumerate():
        if thread.name == "tidy-up":
            thread.join(20)
            assert not thread.is_alive()


def start_stalled(model, agent):
    model.may_answer.clear()
    model.replies.append(suggesting(MERGE))
    model_runs.start(agent, agent.snapshot.version)
    eventually(lambda: model.requests)


def test_sound_operations_are_proposed_and_the_others_are_counted(db, root, model):
    path = make_agent(root, text=TEXT)
    model.replies.append(suggesting(INVENTED, MERGE))
    assert tidy().content == "- Likes green tea, and drinks tea daily\n- Password: tulip-88-garden\n"
    assert TidyRun.objects.get().dropped == 1
    assert path.read_text() == TEXT
    (request,) = model.requests
    assert request["path"] == "/v1/chat/completions"
    assert request["key"] == f"Bearer {KEY}"
    assert request["model"] == "scripted"
    assert "tulip" not in str(request)


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "retire", "lines": [1], "newer": 2},
        {"op": "replace", "lines": [1, 2], "text": "The API runs on port 9090"},
    ],
)
def test_two_lines_that_a_reviewer_chose_to_keep_are_not_offered_again(db, root, model, operation):
    kept = "- The API runs on port 8080\n- The API runs on port 9090\n"
    make_agent(root, text=f"{kept}- Likes tea\n- Drinks green tea daily\n")
    (conflict,) = open_findings.in_text(open_agent())
    open_findings.dismiss(open_agent(), conflict.key)
    model.replies.append(suggesting(operation, MERGE | {"lines": [3, 4]}))
    assert tidy().content == f"{kept}- Likes green tea, and drinks tea daily\n"


def test_a_date_is_counted_from_history_and_is_unknown_for_a_file_that_was_found(db, root, model):
    make_agent(root, text="- Vet tomorrow\n")
    write_path.save(open_agent(), "- Vet tomorrow\n- Dentist tomorrow\n")
    Version.objects.update(created_at=timezone.now().replace(year=2026, month=3, day=9))
    model.replies.append(
        suggesting(
            {"op": "replace", "lines": [1], "text": "Vet on 2026-03-10"},
            {"op": "replace", "lines": [2], "text": "Dentist on 2026-03-10"},
        )
    )
    assert tidy().content == "- Vet tomorrow\n- Dentist on 2026-03-10\n"


def test_a_standing_fact_of_a_memory_that_is_cut_moves_to_the_first_section(db, root, model):
    make_agent(root, text=f"# Memory\n## Profile\n- Ada\n## Notes\n{bullets(60)}- Allergic to nuts\n")
    model.replies.append(suggesting({"op": "move", "lines": [65]}))
    assert tidy().content.startswith("# Memory\n## Profile\n- Allergic to nuts\n- Ada\n")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(f"The key {KEY} is wrong", 401), "status 401. Check WUNDERLAND_LLM_KEY"),
        (Reply("Likes tea", 500), "status 500"),
        (Reply("", 307, {"Location": "/elsewhere"}), "redirects"),
        (Reply("", 429, {"Retry-After": "3600"}), "limiting the rate"),
        (Reply("<html>"), "did not answer with a chat message"),
        (saying("Tea is lovely. " * 100), "did not answer with a list of operations"),
        (saying("tea " * 300_000), "over 1 MB"),
    ],
)
def test_a_model_that_fails_on_any_part_changes_nothing(db, root, model, monkeypatch, reply, message):
    monkeypatch.setattr(questions, "PART_BYTES", 100)
    make_agent(root, text=TEXT + "- Vegan\n- Vegan\n")
    model.replies += [suggesting(MERGE), reply]
    with pytest.raises(ModelFailed, match=message):
        tidy()
    failed = TidyRun.objects.get()
    assert failed.state == RunState.FAILED
    assert failed.parts_done == 1
    assert KEY not in failed.problem
    assert "tea" not in failed.problem
    assert not Proposal.objects.exists()


def test_an_endpoint_that_refuses_the_connection_gets_a_clear_message(db, root, model, settings):
    make_agent(root, text=TEXT)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        settings.LLM_URL = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(ModelFailed, match="Check that it is running"):
            tidy()


def test_a_model_that_stalls_is_given_up_on(db, root, model, monkeypatch):
    monkeypatch.setattr(llm_endpoint, "ANSWER_SECONDS", 0.2)
    make_agent(root, text=TEXT)
    model.may_answer.clear()
    with pytest.raises(ModelFailed, match="did not answer within"):
        tidy()


def test_a_rate_limit_is_waited_for(db, root, model):
    make_agent(root, text=TEXT)
    model.replies += [Reply("", 429, {"Retry-After": "1"}), suggesting(MERGE)]
    began = time.monotonic()
    assert tidy()
    assert time.monotonic() - began >= 1


def test_a_rate_limit_that_never_ends_is_given_up_on(db, root, model):
    make_agent(root, text=TEXT)
    model.replies += [Reply("", 429, {"Retry-After": "0"})] * 9
    with pytest.raises(ModelFailed, match="limiting the rate"):
        tidy()
    assert len(model.requests) == 5


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("URL", "localhost:11434"),
        ("URL", "http://me:hunter2@localhost/v1"),
        ("URL", "http://localhost/v1?key=hunter2"),
        ("URL", "http://localhost:hunter2"),
        ("MODEL", ""),
        ("KEY", "hunter2\nmore"),
    ],
)
def test_a_bad_setting_is_refused_without_being_repeated(model, settings, name, value):
    setattr(settings, f"LLM_{name}", value)
    with pytest.raises(InvalidInput, match=f"WUNDERLAND_LLM_{name}") as refusal:
        llm_endpoint.configured()
    assert "hunter2" not in str(refusal.value)


def test_with_no_model_set_the_page_cannot_send(web, root):
    make_agent(root, text=TEXT)
    assert "Send to the model" not in web.get(PAGE).text
    assert web.post(reverse("tidy-start", args=["ada"])).status_code == 400


def test_the_page_shows_the_text_and_the_address_and_sends_nothing(web, root, model):
    make_agent(root, text=TEXT)
    page = web.get(PAGE).text
    assert model.url in page
    assert "Drinks green tea daily" in page
    assert "tulip" not in page
    assert KEY not in page
    assert not model.requests


def test_text_that_the_person_was_not_shown_is_not_sent(web, root, model):
    make_agent(root, text=TEXT)
    shown = open_agent().snapshot.version
    write_path.save(open_agent(), TEXT + "- Private\n")
    assert web.post(reverse("tidy-start", args=["ada"]), {"version": shown}).status_code == 409
    assert not TidyRun.objects.exists()


@pytest.mark.parametrize("action", ["tidy-start", "tidy-cancel"])
def test_a_viewer_can_neither_send_nor_cancel(db, root, model, action):
    make_agent(root, text=TEXT)
    sent = {"version": open_agent().snapshot.version}
    viewer = signed_in(teammate(role=Role.VIEWER))
    assert viewer.post(reverse(action, args=["ada"]), sent).status_code == 403


def test_a_run_that_lost_its_process_says_so_and_can_be_started_again(web, root, model):
    make_agent(root, text=TEXT)
    TidyRun.objects.create(memory=open_agent().memory, reported_at=timezone.now() - timedelta(minutes=2))
    assert "It was interrupted" in web.get(PAGE).text
    model.replies.append(suggesting(MERGE))
    assert tidy()


@with_threads
def test_the_memory_can_be_written_while_the_model_works(web, root, model):
    make_agent(root, text=TEXT)
    start_stalled(model, open_agent())
    progress = reverse("tidy-progress", args=["ada"])
    assert "0 of 1 part" in web.get(progress, headers={"HX-Request": "true"}).text
    with pytest.raises(Conflict, match="already tidying"):
        tidy()
    write_path.save(open_agent(), "- Vegan\n" + TEXT)
    model.may_answer.set()
    wait_for_the_thread()
    assert Proposal.objects.get().content.startswith("- Vegan\n- Likes green tea, and")
    assert web.get(progress, headers={"HX-Request": "true"}).headers["HX-Refresh"] == "true"
    assert AuditEntry.objects.filter(detail__contains=model.url).count() == 1


@with_threads
def test_cancelling_stops_the_wait_for_the_model(web, root, model):
    make_agent(root, text=TEXT)
    start_stalled(model, open_agent())
    assert "It was cancelled" in web.post(reverse("tidy-cancel", args=["ada"]), follow=True).text
    wait_for_the_thread()
    assert not Proposal.objects.exists()


@with_threads
def test_a_purge_during_a_run_stops_it(root, model):
    make_agent(root, text=TEXT)
    start_stalled(model, open_agent())
    purges.purge(owner(), "green tea")
    wait_for_the_thread()
    assert "purged" in TidyRun.objects.get().problem
    assert not Proposal.objects.exists()


@with_threads
def test_an_erasure_during_a_run_leaves_nothing(root, model):
    make_agent(root)
    write_path.save(open_agent(user="bob"), "- Likes tea\n- Drinks green tea daily\n")
    start_stalled(model, open_agent(user="bob"))
    erasure.erase_user(open_agent(user="bob"))
    wait_for_the_thread()
    assert not TidyRun.objects.exists()
    assert not Proposal.objects.exists()


@pytest.mark.slow
def test_the_command_says_where_the_text_goes_and_fails_with_the_model(root, data, model):
    make_agent(root, text=TEXT)
    model.replies += [Reply("", 401), suggesting(MERGE, INVENTED)]
    assert "Check WUNDERLAND_LLM_KEY" in run_failing("tidy", "ada").stderr
    done = run("tidy", "ada")
    assert done.stdout == "1\n"
    assert model.url in done.stderr
    assert "Discarded 1 suggestion" in done.stderr


@pytest.mark.slow
def test_any_worker_follows_a_run_to_its_proposal(root, serve, model):
    make_agent(root, text=TEXT)
    model.may_answer.clear()
    model.replies.append(suggesting(MERGE))
    server = serve("--workers", "2")
    with httpx2.Client(
        timeout=60, trust_env=False, follow_redirects=True, headers={"Connection": "close"}
    ) as browser:

        def fields(url):
            return dict(
                re.findall(r'name="(csrfmiddlewaretoken|version)" value="(\w+)"', browser.get(url).text)
            )

        browser.post(server.link, data=fields(server.link))
        browser.post(f"{server.url}{PAGE}model/", data=fields(server.url + PAGE))
        eventually(lambda: model.requests)
        for _ in range(6):
            assert "0 of 1 part" in browser.get(server.url + PAGE).text
        model.may_answer.set()
        eventually(lambda: "It made" in browser.get(server.url + PAGE).text)
