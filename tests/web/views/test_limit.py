"""One number for a memory's size: what the pages show, and changing the limit."""

import json
import re

import pytest
from django.utils.html import strip_tags

from memory.core.prompt.cut import Gauge
from memory.models import Role
from memory.services.agents import agent_settings, lifecycle, shared_memories
from memory.services.writes import write_path
from memory.web.presenters.memory_size import MemorySize
from tests.pages import press
from tests.runtimes import claude_code, notes, wunderland_project
from tests.support import bullets, make_agent, open_agent, owner, run, signed_in, teammate

HTMX = {"HX-Request": "true"}


def size_on(page):
    return strip_tags(re.search(r"Memory: (<strong.*?|\d.*?)(?: <span|</p>)", page.text)[1])


def config_of(path):
    return json.loads(path.with_name("agent.config.json").read_text())


@pytest.fixture
def address(request, home, default_roots):
    """The page of a memory that is over its limit, for each way in which a limit applies."""
    text = bullets(60)
    if request.param.startswith("wunderland"):
        make_agent(default_roots[1], "chat-shop", text)
        config = {"workingMemoryTokens": 50} if request.param.endswith("tokens") else {}
        run("add", wunderland_project(home, config))
        return "/agents/chat-shop/"
    config = {"workingMemoryTokens": 50} if request.param == "tokens" else None
    make_agent(default_roots[0], text=text, config=config)
    if request.param in ("shared", "user"):
        shared = lifecycle.create_shared("cars", owner(), bullets(20, "car"))
        shared_memories.attach(shared, [open_agent().record.pk])
    if request.param == "user":
        write_path.save(open_agent(user="ann"), bullets(20, "order"))
        return f"/agents/{open_agent(user='ann').address}/"
    return "/agents/ada/"


EVERY_KIND = pytest.mark.parametrize(
    "address", ["plain", "tokens", "shared", "user", "wunderland", "wunderland with tokens"], indirect=True
)


@EVERY_KIND
def test_the_number_typed_is_the_number_shown_when_tried_and_when_saved(web, address):
    tried = web.post(f"{address}preview/", {"limit": 1237}, headers=HTMX)
    assert size_on(tried).endswith(" of 1,237 tokens")
    assert "1,237" not in size_on(web.get(address))

    saved = press(web, web.get(address), "Save limit", limit=1237)
    assert size_on(saved) == size_on(tried)
    in_our_prompt = web.post(f"{address}preview/", {"view": "standard"}, headers=HTMX)
    assert size_on(in_our_prompt).endswith(" of 1,237 tokens")
    settings = web.get(f"{address.partition('users/')[0]}settings/")
    assert size_on(settings).endswith(" of 1,237 tokens")


@EVERY_KIND
def test_the_size_shown_is_the_smallest_limit_at_which_nothing_is_left_out(web, address):
    used = web.get(address).context["size"].gauges[0].used
    assert "left out</a>" not in web.post(f"{address}preview/", {"limit": used}, headers=HTMX).text
    assert "left out</a>" in web.post(f"{address}preview/", {"limit": used - 2}, headers=HTMX).text


@EVERY_KIND
def test_the_suggested_limit_leaves_room_for_more_lines(web, address):
    page = press(web, web.get(address), "Raise the limit to")
    assert "Raise the limit to" not in page.text
    longer = page.context["draft"]["content"] + bullets(8, "more")
    assert "left out</a>" not in web.post(f"{address}preview/", {"content": longer}, headers=HTMX).text


@pytest.mark.parametrize(("used", "suggested"), [(100, None), (190, 300), (214, 350), (4396, 5500)])
def test_a_round_limit_is_suggested_once_the_memory_is_nearly_full(used, suggested):
    assert MemorySize((Gauge(used, 200, "token"),), used, 0, 1).suggested_limit == suggested


def test_saving_a_limit_changes_one_key_and_shows_no_other(web, root):
    path = make_agent(root, config={"secrets": {"key": "hunter2"}})
    page = press(web, web.get("/agents/ada/settings/"), "Save limit", limit=900)
    assert "hunter2" not in page.text
    assert page.redirect_chain == [("/agents/ada/settings/#limit", 302)]
    assert config_of(path) == {"secrets": {"key": "hunter2"}, "workingMemoryTokens": 900}


@pytest.mark.parametrize("typed", ["0", "-5", "1.5", "many", "", "5000001"])
def test_a_limit_that_is_no_whole_number_in_range_is_refused(web, root, typed):
    path = make_agent(root, config={"displayName": "Ada"})
    assert web.post("/agents/ada/limit/", {"limit": typed}).status_code == 400
    assert config_of(path) == {"displayName": "Ada"}


def test_an_editor_can_try_a_limit_but_is_offered_no_button(root, db):
    make_agent(root, text=bullets(60))
    page = signed_in(teammate(role=Role.EDITOR)).get("/agents/ada/").text
    assert "Try another limit" in page
    assert "Save limit" not in page
    assert "Raise the limit to" not in page


def test_a_limit_that_the_runtime_sets_is_shown_in_its_units_and_cannot_be_changed(web, home):
    run("add", claude_code(home, {"MEMORY.md": notes(201)}))
    for tab in ("", "settings/"):
        page = web.get(f"/agents/claude-shop/{tab}")
        assert re.fullmatch(r"201 of 200 lines, [\d,]+ of 25,000 characters", size_on(page))
        assert 'name="limit"' not in page.text
    assert "Claude Code sets this limit" in page.text
    assert web.post("/agents/claude-shop/limit/", {"limit": 900}).status_code == 400


def test_a_shared_memory_has_a_size_and_no_limit_of_its_own(web, root):
    shared = lifecycle.create_shared("cars", owner(), "- Drives a Volvo\n")
    page = web.get(f"/agents/{shared.id}/")
    assert re.fullmatch(r"\d+ tokens", size_on(page))
    assert 'name="limit"' not in page.text


def test_a_section_whose_heading_alone_arrives_is_wholly_left_out(web, home):
    run(
        "add",
        claude_code(home, {"MEMORY.md": f"## First\n{notes(198)}## Last\n- One\n<!-- hint -->\n- Two\n"}),
    )
    page = web.get("/agents/claude-shop/")
    assert "## Last" in page.context["preview"].cut.text
    assert re.search(r"Last <strong>\d+</strong> left out", page.text)


@pytest.mark.parametrize("address", ["user"], indirect=True)
def test_the_list_of_users_gives_the_size_that_a_users_page_gives(web, address):
    def expect_the_same_size():
        listed = web.get("/agents/ada/users/").text
        assert f">{size_on(web.get(address))}<" in listed

    expect_the_same_size()
    write_path.save(open_agent("cars@shared"), bullets(5, "car"))
    expect_the_same_size()
    agent_settings.set_limit(open_agent(), 3000)
    expect_the_same_size()


@pytest.mark.parametrize(
    ("address", "is_estimate"),
    [("tokens", True), ("shared", True), ("wunderland", False)],
    indirect=["address"],
)
def test_a_size_is_called_an_estimate_everywhere_or_nowhere(web, no_vocabulary, address, is_estimate):
    assert ("(estimate)" in web.get(address).text) is is_estimate
    assert ("(estimate)" in web.get("/").text) is is_estimate
    assert ("(estimate)" in run("agents").stdout) is is_estimate


@pytest.mark.parametrize("address", ["wunderland"], indirect=True)
def test_a_memory_that_is_not_in_the_prompt_has_one_warning(web, address):
    page = web.get(address).text
    assert page.count("The model does not get this memory") == 1
    assert "what the model would get" in page
