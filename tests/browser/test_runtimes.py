import re

import pytest
from playwright.sync_api import expect

from tests.browser.actions import expect_draft, save, type_at_end
from tests.runtimes import claude_code, notes, write
from tests.support import eventually, run

pytestmark = pytest.mark.slow

INDEX = "- [Deploys](deploys.md)\n"


def test_from_an_empty_list_to_editing_a_found_memory_and_reverting_its_runtimes_change(home, visit):
    folder = claude_code(home, {"MEMORY.md": INDEX, "deploys.md": "- Never on a Friday\n"})
    page = visit("/")
    expect(page.locator("#discovered")).to_contain_text("Claude Code: shop")
    page.get_by_role("button", name="Add the ticked agents").click()

    page.get_by_role("navigation", name="Memories").get_by_role("link", name="deploys.md").click()
    expect(page.locator("#meter")).to_contain_text("Read on demand")
    type_at_end(page, "- Payments go last\n")
    save(page)
    mine = "- Never on a Friday\n- Payments go last\n"
    assert (folder / "deploys.md").read_text() == mine

    page.goto("/agents/claude-shop/")
    write(
        folder,
        {
            "deploys.md": "- Payments go last\n",
            "style.md": "- Terse\n",
            "MEMORY.md": f"{INDEX}- [Style](style.md)\n",
        },
    )
    expect_draft(page, f"{INDEX}- [Style](style.md)\n")
    page.goto("/inbox/")
    expect(page.locator(".entry")).to_have_count(1)
    expect(page.locator(".entry .file h3")).to_have_text(["MEMORY.md", "deploys.md", "style.md"])
    page.get_by_role("button", name="Revert all").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "MEMORY.md": INDEX,
        "deploys.md": mine,
    }


def test_a_pin_below_the_cut_is_moved_to_where_it_is_delivered(home, visit):
    folder = claude_code(home, {"MEMORY.md": f"{notes(200)}- Keep me <!-- pinned -->\n"})
    run("add", folder)
    page = visit("/agents/claude-shop/")
    expect(page.locator("#meter")).to_contain_text("201 of 200 lines")
    page.locator("#move-pins").click()
    page.get_by_role("button", name="Save this change").first.click()
    expect(page.locator("#toasts")).to_contain_text("Saved")
    expect(page.locator("#move-pins")).to_have_count(0)
    expect(page.locator("#memory-section")).to_contain_text("Keep me")
    assert (folder / "MEMORY.md").read_text().startswith("- Keep me")


def test_the_links_to_the_files_follow_outside_edits_and_say_which_changed(home, visit):
    folder = claude_code(home, {"MEMORY.md": INDEX})
    run("add", folder)
    page = visit("/agents/claude-shop/")
    links = page.get_by_role("navigation", name="Memories").get_by_role("link")
    write(folder, {"deploys.md": "- Never on a Friday\n"})
    expect(page.locator("#toasts")).to_have_text("deploys.md changed.")
    expect(links).to_contain_text(["MEMORY.md", "deploys.md"])

    links.filter(has_text="deploys.md").click()
    expect(page.locator("#meter")).to_contain_text("Read on demand")
    write(folder, {"MEMORY.md": notes(201)})
    expect(links.first).to_contain_text("over its limit")


def test_the_badge_leads_to_the_cut_and_tidy_up_offers_to_move_a_section(home, visit):
    text = "".join(f"## Part {number}\n\n{notes(38)}\n" for number in range(6))
    run("add", claude_code(home, {"MEMORY.md": text}))
    page = visit("/agents/claude-shop/")
    expect(page.locator("#to-findings")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Rendered").click()
    page.get_by_role("link", name="lines are left out").click()
    expect(page.locator(".cut-rule.labelled")).to_be_in_viewport()

    page.get_by_role("link", name="Tidy up").click()
    page.locator(".snippet", has_text="Move “Part 5”").get_by_role("button", name="Save this change").click()
    expect(page.locator("#content")).to_have_value(re.compile("^## Part 5"))


def test_the_label_at_the_limit_does_not_hide_a_line_while_the_editor_has_the_focus(home, visit):
    run("add", claude_code(home, {"MEMORY.md": notes(210)}))
    page = visit("/agents/claude-shop/#line-201")
    rule = page.locator(".cut-rule.labelled")
    display_of_label = "(rule) => getComputedStyle(rule, '::after').display"
    page.locator(".ace_scroller").click()
    eventually(lambda: rule.evaluate(display_of_label) == "none")
    page.get_by_role("heading", name="What the model gets").click()
    eventually(lambda: rule.evaluate(display_of_label) == "block")
