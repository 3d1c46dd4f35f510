import json
import re

import pytest

from memory.core.text import version_of
from tests.support import SAVED, bullets, make_agent

HTMX = {"HX-Request": "true"}
BASE = version_of("- base\n")


def preview(web, agent="ada", **fields):
    return web.post(f"/agents/{agent}/preview/", fields, headers=HTMX)


def test_b1_the_result_and_the_preview_name_the_last_line(web, root):
    path = make_agent(root)
    text = f"- Releases go out on Monday\n{bullets(60)}- Correction: releases go out on Thursday\n"
    assert '<li value="62">- Correction: releases go out on Thursday' in preview(web, content=text).text
    assert path.read_text() == "- base\n"
    result = web.post("/agents/ada/", {"content": text, "version": BASE}, headers=HTMX).text
    assert re.search(r"will not reach the agent \(lines \d+–62\)", result)
    assert path.read_text() == text


def test_b6_with_no_vocabulary_it_saves_and_counts_at_once_and_says_estimate(web, root, no_vocabulary):
    path = make_agent(root)
    text = "- The stop marker is <|endoftext|>\n"
    page = web.post("/agents/ada/", {"content": text, "version": BASE}, follow=True).text
    assert path.read_text() == text
    assert ("(estimate)" in page, "fetch-vocab" in page, "estimate" in web.get("/").text) == (
        True,
        True,
        True,
    )


def test_l2_a_conflict_shows_both_texts_keeps_the_draft_and_a_second_press_forces_nothing(web, root):
    path = make_agent(root, text="- Plan: basic\n")
    draft = web.get("/agents/ada/").context["draft"] | {"content": "- Plan: pro\n"}
    path.write_text("- Plan: team\n")
    for _ in range(2):
        response = web.post("/agents/ada/", draft)
        assert (response.status_code, path.read_text()) == (409, "- Plan: team\n")
        assert "\n- Plan: pro\n</textarea>" in response.text
        assert "- Plan: team\n</pre>" in response.text
        draft = {name: response.context["draft"][name] for name in ("content", "version")}
        draft[re.search(r'name="(side-\w+)"', response.text)[1]] = "both"

    web.post("/agents/ada/", draft | {"resolve": "1"})
    assert path.read_text() == "- Plan: team\n- Plan: pro\n"


@pytest.mark.parametrize(
    "fields", [{"version": BASE}, {"content": "- blind\n"}, {"content": "a\0", "version": BASE}]
)
def test_a_save_that_lacks_its_text_or_its_base_changes_nothing(web, root, fields):
    path = make_agent(root)
    assert web.post("/agents/ada/", fields).status_code >= 400
    assert path.read_text() == "- base\n"


def test_a_draft_for_an_agent_that_is_not_there_is_handed_back(web, root):
    assert "- my draft</textarea>" in web.post("/agents/ada/", {"content": "- my draft"}).text


def test_f2_a_file_that_is_not_utf8_gets_a_notice_and_a_conversion(web, root):
    original = (SAVED / "windows-1252.md").read_bytes()
    path = make_agent(root, text=original)
    page = web.get("/agents/ada/").text
    assert ("not valid UTF-8" in page, "Convert from Western European" in page, "<textarea" in page) == (
        True,
        True,
        False,
    )
    assert web.get("/agents/ada/download/").content == path.read_bytes() == original
    web.post("/agents/ada/convert/", {"encoding": "cp1252"})
    assert path.read_text() == (SAVED / "clean.md").read_text()


def test_the_rendered_view_is_sanitised_and_hides_nothing(web, root):
    make_agent(root)
    text = "**a** List<T> <img src=x onerror=y> ![i](//a.invalid/i) [l](javascript:x)\n\n<!-- hint -->"
    html = web.post("/agents/ada/rendered/", {"content": text}).text
    assert all(part in html for part in ("<strong>a</strong>", "List&lt;T&gt;", "&lt;!-- hint"))
    assert not any(part in html for part in ("<img", 'href="javascript'))


def test_the_preview_follows_the_buffer_and_a_trial_budget(web, root):
    make_agent(root, text=bullets(60), config={"llmModel": "claude-sonnet"})
    web.post("/agents/ada/buffer/store/?session=s1", {"item_content": "meeting at 3pm"})
    assert "meeting at 3pm" not in preview(web).text
    response = preview(web, session="s1", budget=20000)
    assert "## Active Context\n- meeting at 3pm" in response.text
    assert ("approximate for claude-sonnet" in response.text, "lines cut" in response.text) == (True, False)
    assert "greater than or equal to 1" in preview(web, budget=0).text


def test_the_fitting_budget_is_saved_in_one_click(web, root):
    path = make_agent(root, text=bullets(60), config={"secrets": {"key": "hunter2"}})
    response = preview(web)
    fitting = response.context["preview"].fitting_budget
    assert ("hunter2" in response.text, f'value="{fitting}"' in response.text) == (False, True)
    web.post("/agents/ada/budget/", {"new_budget": fitting})
    saved = json.loads(path.with_name("agent.config.json").read_text())
    assert saved == {"secrets": {"key": "hunter2"}, "memory": {"retrievalBudgetTokens": fitting}}
    assert not preview(web).context["preview"].cut.truncated


def test_the_runtimes_cut_drives_the_page_and_the_list_for_its_agents(web, default_roots, home):
    project = make_agent(home, "shop", None, {"displayName": "Shop"}).with_name("agent.config.json")
    make_agent(default_roots[0], "seed", None)
    (home / ".wunderland/agent-history.json").write_text(
        json.dumps([{"seedId": "seed", "configPath": str(project)}])
    )
    text = "- internationalization responsibilities\n" * 25  # few tokens, but many characters
    make_agent(default_roots[1], "seed", text), make_agent(default_roots[1], "chat-shop")

    page = web.get("/agents/seed/").text
    assert all(
        part in page for part in ("&lt;!-- truncated --&gt;", "never inject", 'href="/agents/chat-shop/"')
    )
    assert web.get("/").context["page"][0].lines_cut == 5
    assert not preview(web, "seed", view="standard").context["preview"].cut.truncated


def test_the_template_is_edited_unless_it_changed_meanwhile(web, root):
    config = make_agent(root, config={"a": 1}).with_name("agent.config.json")
    seen = web.get("/agents/ada/template/").context["template_version"]
    web.post("/agents/ada/template/", {"template": "## Tasks\r\n", "version": seen})
    stale = web.post("/agents/ada/template/", {"template": "## Typed", "version": seen})
    assert (stale.status_code, "## Typed" in stale.text) == (409, True)
    assert json.loads(config.read_text()) == {"a": 1, "workingMemoryTemplate": "## Tasks\n"}


def test_a_sealed_agents_config_is_refused_with_the_reason(web, root):
    path = make_agent(root, config={})
    path.with_name("sealed.json").write_text("{}")
    seen = web.get("/agents/ada/template/").context["template_version"]
    assert (
        "stop it from starting" in web.post("/agents/ada/template/", {"template": "x", "version": seen}).text
    )
    assert "stop it from starting" in web.post("/agents/ada/budget/", {"new_budget": 9000}).text
    assert path.with_name("agent.config.json").read_text() == "{}"


def test_a_reset_removes_only_what_was_seen_to_go(web, root):
    path = make_agent(root, config={"workingMemoryTemplate": "## Tasks\n"})
    assert "remove 1 line" in web.get("/agents/ada/template/").text
    web.post("/agents/ada/template/complete/")
    assert path.read_text() == "- base\n\n## Tasks\n"
    assert web.post("/agents/ada/template/reset/", {"version": BASE}).status_code == 409
    web.post("/agents/ada/template/reset/", {"version": version_of(path.read_text())})
    assert path.read_text() == "## Tasks\n"


def test_the_buffer_explains_itself(web, root):
    make_agent(root, config={"personality": {"conscientiousness": 0.9}})
    for number in range(8):
        item = {"item_content": f"item {number}", "tags": "plan" if number > 5 else "", "priority": "low"}
        page = web.post("/agents/ada/buffer/store/", item, headers=HTMX).text
    assert all(part in page for part in ("Conscientiousness 0.90", "Both episodic and tagged plan", "7 of 7"))
    web.post("/agents/ada/buffer/store/", {"item_content": "faint", "priority": "background"})
    assert "as the weakest, at 0.10: faint" in web.get("/agents/ada/").text
    assert web.get("/agents/ada/buffer/", {"tag": "plan"}, headers=HTMX).context["picture"].matching == 2
    web.post("/agents/ada/buffer/tick/")
    assert web.post("/agents/ada/buffer/tick/", headers=HTMX).text.count("Expired") == 7
