import re

import pytest

from memory.core.text import version_of
from tests.support import make_agent

BASE = version_of("- base\n")


def test_with_no_vocabulary_a_save_works_and_counts_are_marked_as_estimates(web, root, no_vocabulary):
    path = make_agent(root)
    text = "- The stop marker is <|endoftext|>\n"
    page = web.post("/agents/ada/", {"content": text, "version": BASE}, follow=True).text
    assert path.read_text() == text
    assert "(estimate)" in page
    assert "fetch-vocab" in page
    assert "estimate" in web.get("/").text


def test_a_conflict_shows_both_texts_keeps_the_draft_and_is_not_forced_by_saving_again(web, root):
    path = make_agent(root, text="- Plan: basic\n")
    draft = web.get("/agents/ada/").context["draft"] | {"content": "- Plan: pro\n"}
    path.write_text("- Plan: team\n")
    for _ in range(2):
        response = web.post("/agents/ada/", draft)
        assert response.status_code == 409
        assert path.read_text() == "- Plan: team\n"
        assert "\n- Plan: pro\n</textarea>" in response.text
        assert "- Plan: team\n</pre>" in response.text
        draft = {name: response.context["draft"][name] for name in ("content", "version")}
        draft[re.search(r'name="(side-\w+)"', response.text)[1]] = "both"

    web.post("/agents/ada/", draft | {"resolve": "1"})
    assert path.read_text() == "- Plan: team\n- Plan: pro\n"


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        pytest.param({"version": BASE}, 400, "missing from the request", id="no text"),
        pytest.param({"content": "- blind\n"}, 409, "1 part to decide", id="no base"),
        pytest.param({"content": "a\0", "version": BASE}, 400, "NUL character on line 1", id="not text"),
    ],
)
def test_a_save_that_lacks_its_text_or_its_base_changes_nothing(web, root, fields, status, cause):
    path = make_agent(root)
    response = web.post("/agents/ada/", fields)
    assert response.status_code == status
    assert cause in response.text
    assert path.read_text() == "- base\n"


def test_a_draft_for_an_agent_that_is_not_there_is_handed_back(web, root):
    response = web.post("/agents/ada/", {"content": "- my draft"})
    assert response.status_code == 404
    assert "- my draft</textarea>" in response.text


@pytest.mark.parametrize(
    ("original", "cause"),
    [
        ("- a\n- café\n".encode("cp1252"), "not valid UTF-8: line 2 has the byte 0xE9"),
        (b"\xef\xbb\xbf- a\n\xe9\n", "not valid UTF-8: line 2 has the byte 0xE9"),
        ("- a\n- b".encode("utf-16")[:-1], "not valid UTF-16-LE: line 2"),
        ("- a\n".encode("utf-16-le"), "UTF-16 with no BOM"),
    ],
)
def test_a_file_in_another_encoding_gets_a_notice_and_is_never_overwritten(web, root, original, cause):
    path = make_agent(root, text=original)
    page = web.get("/agents/ada/").text
    assert cause in page
    assert "it as UTF-8." in page
    assert "<textarea" not in page
    assert cause in web.post("/agents/ada/", {"content": "- new\n", "version": BASE}).text
    assert path.read_bytes() == original
    assert web.get("/agents/ada/download/").content == original


def test_the_rendered_view_is_sanitised_and_hides_nothing(web, root):
    make_agent(root)
    text = "**a** List<T> <img src=x onerror=y> ![i](//a.invalid/i) [l](javascript:x)\n\n<!-- hint -->"
    html = web.post("/agents/ada/rendered/", {"content": text}).text
    assert "<strong>a</strong>" in html
    assert "List&lt;T&gt;" in html
    assert "&lt;!-- hint" in html
    assert "<img" not in html
    assert 'href="javascript' not in html


def test_a_draft_for_an_agent_that_cannot_be_opened_comes_back_with_its_note(web, root):
    page = web.post("/agents/nobody/", {"content": "- mine\n", "note": "my reason"}).text
    assert "- mine" in page
    assert 'name="note" value="my reason"' in page


def test_choices_that_would_move_a_line_write_nothing_and_the_resolver_says_why(web, root):
    path = make_agent(root, text="## Bob\n- likes tea\n")
    draft = {"content": "## Ann\n- likes tea\n- allergic to nuts\n"}
    heading, line = dict.fromkeys(re.findall(r'name="(side-\w+)"', web.post("/agents/ada/", draft).text))
    response = web.post("/agents/ada/", draft | {"resolve": "1", heading: "theirs", line: "mine"})
    assert "“- allergic to nuts” would end up under another line" in response.text
    assert 'value="theirs" checked' in response.text
    assert path.read_text() == "## Bob\n- likes tea\n"
