import pytest
from playwright.sync_api import expect

from tests.browser.actions import (
    answer_dialogs,
    expect_draft,
    held_back,
    open_buffer,
    raise_limit,
    retype,
    save,
    type_at_end,
)
from tests.support import bullets, make_agent


def test_typing_draws_the_cut_and_ctrl_s_saves(root, visit):
    path = make_agent(root, text="## Facts\r\n")
    page = visit("/agents/ada/")
    expect(page.locator(".ace_heading").first).to_be_visible()
    type_at_end(page, bullets(25))
    expect(page.locator("#dropped")).to_contain_text("fact number 24")
    expect(page.locator(".cut-rule")).to_be_visible()
    expect(page.locator("#meter")).to_contain_text("lines are left out")
    expect(page.locator(".ace_text-input")).to_be_focused()

    save(page)
    expect(page.locator("#toasts")).to_contain_text("over its limit, so each message")
    expect(page.locator("#draft-state")).to_be_empty()
    assert path.read_bytes().decode() == f"## Facts\n{bullets(25)}".replace("\n", "\r\n")

    raise_limit(page)
    expect(page.locator("#meter")).to_contain_text("Fits")
    expect(page.locator(".cut-rule")).to_have_count(0)


def test_the_rendered_undo_find_and_copy_buttons_work(root, visit):
    make_agent(root, text="\n- **base**\n")
    page = visit("/agents/ada/", permissions=["clipboard-read", "clipboard-write"])
    type_at_end(page, "- *more*\n")
    page.get_by_role("button", name="Rendered").click()
    expect(page.locator("#rendered em")).to_have_text("more")
    page.get_by_role("button", name="Undo").click()
    expect_draft(page, "\n- **base**\n")
    page.get_by_role("button", name="Find").click()
    page.get_by_placeholder("Search for").fill("base")
    expect(page.locator(".ace_search_counter")).to_have_text("1 of 1")

    expect(page.locator("#memory-section")).not_to_contain_text("more")
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#toasts")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "## Persistent Memory\n\n- **base**\n"


def test_leaving_warns_and_the_draft_survives_a_reload(root, visit):
    path = make_agent(root)
    page = visit("/agents/ada/")
    type_at_end(page, "- draft\n")
    dialogs = answer_dialogs(page, accept=True)
    path.write_text("- top\n- base\n")
    page.reload()
    expect_draft(page, "- base\n- draft\n")
    assert [dialog.type for dialog in dialogs] == ["beforeunload"]
    save(page)
    expect_draft(page, "- top\n- base\n- draft\n")


def test_without_javascript_the_plain_forms_work(root, visit):
    path = make_agent(root)
    page = visit("/agents/ada/", java_script_enabled=False)
    page.locator("#content").fill("- plain\n")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#toasts")).to_contain_text("Saved")
    open_buffer(page)
    page.get_by_label("New item").fill("an item")
    page.get_by_role("button", name="Store").click()
    page.get_by_role("button", name="Rehearse").click()
    page.get_by_role("button", name="Consolidate").click()
    expect(page.locator("#toasts")).to_contain_text("Added")
    assert path.read_text() == "- plain\n\n## Key Facts\n- an item\n"


def test_a_signed_out_save_is_shown_keeps_the_draft_and_works_after_signing_in(root, visit, server, console):
    path = make_agent(root)
    page = visit("/agents/ada/")
    page.context.clear_cookies(
        name=next(c["name"] for c in page.context.cookies() if c["name"] != "csrftoken")
    )
    type_at_end(page, "- kept\n")
    save(page)
    expect(page.locator("#toasts")).to_contain_text("signed out")
    page.context.request.get(server.link)
    save(page)
    expect(page.locator("#draft-state")).to_be_empty()
    assert path.read_text() == "- base\n- kept\n"
    console[:] = [error for error in console if "401" not in error]


def test_a_clean_editor_takes_an_outside_edit_and_a_draft_is_told_of_it(root, visit):
    path = make_agent(root)
    page = visit("/agents/ada/")
    path.write_text("- from vim\n")
    expect_draft(page, "- from vim\n")
    expect(page.locator("#prompt")).to_contain_text("from vim")

    type_at_end(page, "- draft\n")
    path.write_text("- top\n- from vim\n")
    expect(page.locator("#changes")).to_contain_text("outside edit")
    expect(page.locator("#changes .added")).to_contain_text("- top")
    expect_draft(page, "- from vim\n- draft\n")
    page.get_by_role("button", name="Discard draft").click()
    expect_draft(page, "- top\n- from vim\n")


@pytest.mark.slow
def test_two_tabs_go_through_a_merge_and_a_conflict(root, visit):
    path = make_agent(root, text="- Plan: basic\n")
    first = visit("/agents/ada/")
    second = visit("/agents/ada/")
    type_at_end(first, "- apples\n")
    type_at_end(second, "- pears\n")
    save(first)
    expect(second.locator("#changes")).to_contain_text("owner")
    save(second)
    merged = "- Plan: basic\n- apples\n- pears\n"
    expect_draft(first, merged)
    expect_draft(second, merged)

    retype(first, merged.replace("basic", "pro"))
    retype(second, merged.replace("basic", "team"))
    save(first)
    save(second)
    expect(second.locator(".resolver")).to_contain_text("1 part to decide")
    save(second)
    expect_draft(second, merged.replace("basic", "team"))
    assert path.read_text() == merged.replace("basic", "pro")

    second.get_by_role("radio", name="Mine - Plan").check()
    second.get_by_role("button", name="Save with these choices").click()
    expect_draft(first, merged.replace("basic", "team"))
    expect(second.locator(".resolver")).to_have_count(0)


def test_typing_during_a_save_that_merges_duplicates_no_line(root, visit):
    path = make_agent(root)
    page = visit("/agents/ada/")
    type_at_end(page, "- first")
    path.write_text("- top\n- base\n")

    def type_during_the_request(route):
        page.keyboard.insert_text(" thought")
        route.continue_()

    page.route(page.url, type_during_the_request, times=1)
    save(page)
    expect(page.locator("#toasts")).to_contain_text("merged")
    save(page)
    expect_draft(page, "- top\n- base\n- first thought")


def test_undo_takes_back_my_typing_and_not_their_edit(root, visit):
    path = make_agent(root)
    page = visit("/agents/ada/")
    type_at_end(page, "- mine\n")
    save(page)
    path.write_text("- theirs\n- base\n- mine\n")
    expect_draft(page, "- theirs\n- base\n- mine\n")
    page.keyboard.press("ControlOrMeta+z")
    expect_draft(page, "- theirs\n- base\n")


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_a_draft_moves_nothing_and_the_link_to_the_findings_stays_in_sight(root, visit, width):
    make_agent(root, text="".join(f"## Section {number}\n- Tea\n- Tea\n" for number in range(20)))
    page = visit("/agents/ada/", viewport={"width": width, "height": 1200})
    page.locator("#save").scroll_into_view_if_needed()
    expect(page.locator("#to-findings")).to_be_in_viewport(ratio=1)
    height = page.locator("#editor .sheet").bounding_box()["height"]
    type_at_end(page, "x")
    expect(page.get_by_role("button", name="Discard draft")).to_be_visible()
    assert page.locator("#editor .sheet").bounding_box()["height"] == height


def test_a_save_that_waits_for_its_answer_says_so(root, visit):
    make_agent(root)
    page = visit("/agents/ada/")
    with held_back(page, page.url):
        type_at_end(page, "- slow\n")
        page.keyboard.press("ControlOrMeta+s")
        expect(page.locator("#draft-state")).to_have_text("Saving…")
    expect(page.locator("#draft-state")).to_be_empty()


@pytest.mark.slow
def test_standing_lines_are_marked_and_a_message_brings_its_match_into_view(root, visit):
    make_agent(root, text=f"## Me\n- Allergic to peanuts\n\n## Notes\n{bullets(90)}- Drives a Volvo\n")
    page = visit("/agents/ada/")
    expect(page.locator(".ace_gutter-cell.standing")).to_have_count(2)
    page.locator("#prompt").evaluate("sheet => sheet.scrollTo(0, sheet.scrollHeight)")

    page.locator("#query").fill("Which Volvo?")
    expect(page.locator("#chosen li").first).to_contain_text("Drives a Volvo")
    expect(page.locator("#chosen li").first).to_be_in_viewport()
    expect(page.locator(".chosen-line")).to_be_in_viewport()
    expect(page.locator("#query")).to_be_focused()

    page.locator("#query").fill("xyzzy")
    expect(page.locator("#meter")).to_contain_text("Nothing matched")
    expect(page.locator(".chosen-line")).to_have_count(0)
