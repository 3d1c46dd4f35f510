import shutil

import pytest

from memory.services.writes import write_path
from tests.pages import press
from tests.reviewing import under
from tests.support import bullets, make_agent, open_agent


def edit(web, path, *texts):
    for text in texts:
        path.write_text(text)
        web.get("/agents/ada/")


def test_the_timeline_charts_tokens_against_the_limit(web, root):
    edit(web, make_agent(root), "- one\n", bullets(60))
    page = web.get("/agents/ada/history/").text
    assert page.count("<rect ") == 2
    assert page.count('<rect class="over"') == 1
    assert "limit: 200" in page


def test_any_two_versions_are_compared_by_line_and_word(web, root):
    edit(web, make_agent(root), "top\nb\nc\n- Plan: basic\n", "- between\n", "b\nc\n- Plan: pro\ntop\n")
    page = web.get("/agents/ada/history/compare/", {"old": 1, "new": 3}).text
    assert "- Plan: <mark>pro</mark>" in page
    assert "moved from line 1" in page
    assert web.get("/agents/ada/history/compare/", {"old": 1, "new": 9}).status_code == 404
    assert web.get("/agents/ada/history/compare/", {"old": "x"}).status_code == 400


def test_a_deleted_agent_is_restored_from_its_history_page(web, root):
    path = make_agent(root)
    web.get("/")
    shutil.rmtree(path.parent)
    assert "Deleted" in web.get("/").text
    assert "folder was deleted" in web.get("/agents/ada/", follow=True).text
    assert "Restored version 1" in web.post("/agents/ada/history/1/restore/", follow=True).text
    assert path.read_text() == "- base\n"


def test_a_removed_line_is_put_back_from_its_page(web, root):
    path = make_agent(root)
    edit(web, path, "- a\n- b\n", "- a\n")
    (line,) = web.get("/agents/ada/removed/").context["page"]
    web.post(f"/agents/ada/removed/{line.pk}/put-back/")
    assert path.read_text() == "- a\n- b\n"
    assert [line.version.number for line in web.get("/agents/ada/blame/").context["lines"]] == [1, 1]


def test_putting_a_line_back_twice_leads_back_to_the_list(web, root):
    path = make_agent(root)
    edit(web, path, "- a\n- b\n", "- a\n")
    tabs = [web.get("/agents/ada/removed/") for _ in range(2)]
    press(web, tabs[0], "Put back")
    late = press(web, tabs[1], "Put back")
    assert "It may be back already" in late.text
    assert 'href="/agents/ada/removed/">Go back to the page' in late.text


def test_a_secret_in_the_path_of_a_removed_line_is_masked(web, root):
    make_agent(root, text="- password: tulip-88-garden\n  - for staging\n")
    write_path.save(open_agent(), "- other\n")
    page = web.get("/agents/ada/removed/").text
    assert "for staging" in page
    assert "tulip-88-garden" not in page


@pytest.mark.parametrize(
    ("page", "button"),
    [
        ("removed/", "Put back"),
        ("activity/?q=bicycle", "Put back"),
        ("history/", "Restore"),
        ("history/2/", "Restore version 1"),
    ],
)
def test_a_button_whose_write_is_held_for_review_says_that_it_proposes(web, root, page, button):
    path = under("review", root, "- a\n- bicycle\n")
    edit(web, path, "- a\n")
    press(web, web.get(f"/agents/ada/{page}"), f"Propose: {button}")
    assert path.read_text() == "- a\n"
    assert open_agent().memory.proposals.get().content == "- a\n- bicycle\n"


@pytest.mark.parametrize(
    ("page", "button"),
    [("blame/", "Propose: Pin"), ("template/", "Propose: Add"), ("template/", "Propose: Reset")],
)
def test_pinning_and_applying_the_template_say_that_they_propose(web, root, page, button):
    path = under("review", root, "- a\n")
    press(web, web.get(f"/agents/ada/{page}"), button)
    assert path.read_text() == "- a\n"
    assert open_agent().memory.proposals.count() == 1
