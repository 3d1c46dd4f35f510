from playwright.sync_api import expect

from tests.browser.actions import expect_draft, save, type_at_end
from tests.runtimes import claude_code, notes, write
from tests.support import eventually, run

INDEX = "- [Deploys](deploys.md)\n"


def test_from_an_empty_list_to_editing_a_found_memory_and_reverting_its_runtimes_change(home, visit):
    folder = claude_code(home, {"MEMORY.md": INDEX, "deploys.md": "- Never on a Friday\n"})
    page = visit("/")
    expect(page.locator("#discovered")).to_contain_text("Claude Code: shop")
    page.get_by_role("button", name="Add the ticked ones").click()

    page.get_by_role("navigation", name="Memories").get_by_role("link", name="deploys.md").click()
    expect(page.locator("#meter")).to_contain_text("Read on demand")
    type_at_end(page, "- Payments go last\n")
    save(page)
    mine = "- Never on a Friday\n- Payments go last\n"
    assert (folder / "deploys.md").read_text() == mine
    page.goto("/inbox/")
    page.get_by_role("button", name="Sign off", exact=True).click()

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
    page.get_by_role("button", name="Revert these, and Sign off").click()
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
    page.get_by_role("button", name="Accept").first.click()
    expect(page.locator("#move-pins")).to_have_count(0)
    expect(page.locator("#memory-section")).to_contain_text("Keep me")
    save(page)
    eventually(lambda: (folder / "MEMORY.md").read_text().startswith("- Keep me"))
