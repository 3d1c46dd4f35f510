import pytest
from playwright.sync_api import expect

from tests.browser.actions import expect_draft, save, type_at_end
from tests.support import bullets, eventually, make_agent

pytestmark = pytest.mark.slow

CLUTTERED = """\
## Preferences
- Likes tea
- Vegan <!-- pinned -->
- Likes tea

## Plans
- In Lisbon <!-- until 2020-01-31 -->
  - At the Ritz
- On call <!-- until 2020-02-29 -->
- Learning Polish
"""
TIDY = """\
## Preferences
- Likes tea
- Vegan <!-- pinned -->

## Plans
- On call <!-- until 2020-02-29 -->
- Learning Polish
"""


def test_a_cluttered_memory_is_tidied_with_one_row_rejected_and_the_tidy_up_is_reverted(root, visit):
    path = make_agent(root, text=CLUTTERED)
    page = visit("/agents/ada/")
    page.get_by_role("link", name="Tidy up").click()
    page.get_by_role("button", name="Propose these changes").click()
    expect(page.locator("#effect")).to_contain_text("3 changes free")
    assert path.read_text() == CLUTTERED

    page.locator(".tidy-rows > li", has_text="On call").get_by_label("Reject").check()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#toasts")).to_contain_text("was not removed")
    assert path.read_text() == TIDY

    page.get_by_role("button", name="Revert this tidy-up").click()
    expect_draft(page, CLUTTERED)
    assert path.read_text() == CLUTTERED


def test_a_finding_leads_to_its_line_and_its_fix_keeps_an_unsaved_draft(root, visit):
    path = make_agent(root, text=f"{bullets(259)}- In Lisbon <!-- until 2020-01-31 -->\n- Vegan\n")
    page = visit("/agents/ada/")
    page.locator("#findings").get_by_role("link", name="In Lisbon").click()
    expect(page.locator(".ace_line", has_text="In Lisbon")).to_be_in_viewport()

    type_at_end(page, "- Typed meanwhile\n")
    page.get_by_role("button", name="Remove the line").click()
    expect(page.locator("#changes")).to_contain_text("Your draft is kept")
    assert path.read_text() == f"{bullets(259)}- Vegan\n"
    save(page)
    eventually(lambda: path.read_text() == f"{bullets(259)}- Vegan\n- Typed meanwhile\n")
