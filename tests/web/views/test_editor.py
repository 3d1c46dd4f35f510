import re

import pytest

from memory.core.text import version_of
from tests.support import SAVED, bullets, make_agent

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
        pytest.param({"version": BASE}, 400, "The request does not have it", id="no text"),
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


def test_a_file_that_is_not_utf8_gets_a_notice_and_a_conversion(web, root):
    original = (SAVED / "windows-1252.md").read_bytes()
    path = make_agent(root, text=original)
    page = web.get("/agents/ada/").text
    assert "not valid UTF-8" in page
    assert "Convert from Western European" in page
    assert "<textarea" not in page
    assert web.get("/agents/ada/download/").content == path.read_bytes() == original
    web.post("/agents/ada/convert/", {"encoding": "cp1252"})
    assert path.read_text() == (SAVED / "clean.md").read_text()


def test_the_rendered_view_is_sanitised_and_hides_nothing(web, root):
    make_agent(root)
    text = "**a** List<T> <img src=x onerror=y> ![i](//a.invalid/i) [l](javascript:x)\n\n<!-- hint -->"
    html = web.post("/agents/ada/rendered/", {"content": text}).text
    assert "<strong>a</strong>" in html
    assert "List&lt;T&gt;" in html
    assert "&lt;!-- hint" in html
    assert "<img" not in html
    assert 'href="javascript' not in html


@pytest.mark.parametrize(
    ("encoding", "label", "line"),
    [
        ("cp949", "Korean (EUC-KR)", "- 회의는 매주 화요일 오후에 열립니다"),
        ("cp1250", "Central European (Windows-1250)", "- Zażółć gęślą jaźń"),
        ("iso8859_2", "Central European (ISO 8859-2)", "- Spotkanie odbywa się w środę"),
        ("cp1253", "Greek (Windows-1253)", "- Η συνάντηση γίνεται κάθε Τρίτη"),
        ("cp1254", "Turkish (Windows-1254)", "- Toplantı her salı öğleden sonra"),
        ("cp1251", "Cyrillic (Windows-1251)", "- Встреча каждый вторник"),
        ("cp932", "Japanese (Shift JIS)", "- 会議は毎週火曜日です"),
        ("gb18030", "Chinese (GB 18030)", "- 会议在每周二下午举行"),
        ("utf_16_le", "UTF-16 without a BOM", "- Café au lait"),
    ],
)
@pytest.mark.parametrize("english_lines", [0, 200])
def test_a_file_in_a_legacy_encoding_is_converted_to_the_reading_that_a_person_picks(
    web, root, encoding, label, line, english_lines
):
    text = f"## Key Facts\n{bullets(english_lines)}{line}\n"
    path = make_agent(root, text=text.encode(encoding))
    readings = web.get("/agents/ada/").context["readings"]
    [right] = [reading for reading in readings if reading.sample == line]
    assert right.label == label
    web.post("/agents/ada/convert/", {"encoding": right.encodings[0]})
    assert path.read_bytes() == text.encode()


def test_a_conversion_from_an_encoding_that_was_not_offered_changes_nothing(web, root):
    path = make_agent(root, text=b"- caf\xe9\n")
    assert web.post("/agents/ada/convert/", {"encoding": "rot13"}).status_code == 400
    assert path.read_bytes() == b"- caf\xe9\n"


def test_the_right_reading_is_offered_however_unlikely_it_looks(web, root):
    make_agent(root, text=("- Łódź\n" * 20).encode("cp1250"))
    assert "Convert from Central European (Windows-1250)" in web.get("/agents/ada/").text


def test_a_draft_for_an_agent_that_cannot_be_opened_comes_back_with_its_note(web, root):
    page = web.post("/agents/nobody/", {"content": "- mine\n", "note": "my reason"}).text
    assert "- mine" in page
    assert 'name="note" value="my reason"' in page
