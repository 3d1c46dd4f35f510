import pytest

from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.merge.operations import Operation, OperationKind
from memory.models import Proposal, Role
from memory.services.oversight import purges
from memory.services.tidying import proposals
from memory.services.writes import write_path
from tests.callers import live
from tests.pages import press
from tests.reviewing import editor, under
from tests.runtimes import add, claude_code, hermes, write
from tests.support import bullets, make_agent, open_agent, owner, signed_in, teammate

TIDY = "/agents/ada/tidy/"
REVIEW = "/agents/ada/review/"
EXPIRED = "- In Lisbon <!-- until 2020-01-31 -->\n"
CLUTTERED = f"- Likes tea\n{EXPIRED}- Vegan\n- Likes tea\n"


def proposed(client, path=TIDY):
    return press(client, client.get(path), "Propose th")


def test_the_page_says_what_it_frees_and_changes_nothing_until_approval(root, web):
    path = make_agent(root, text=CLUTTERED)
    counter = open_agent().snapshot.counter
    freed = counter.count(CLUTTERED) - counter.count("- Likes tea\n- Vegan\n")
    assert f"2 changes free {freed} tokens" in web.get(TIDY).text
    page = proposed(web)
    assert "The line expired after 2020-01-31." in page.text
    assert "This repeats another line." in page.text
    assert path.read_text() == CLUTTERED


def test_a_tidy_memory_has_nothing_to_propose(root, web):
    make_agent(root)
    assert "nothing to tidy up" in web.get(TIDY).text
    assert "nothing to tidy up" in web.post(TIDY, follow=True).text
    assert not Proposal.objects.exists()


def test_a_reviewer_approves_their_own_tidy_up_though_there_are_other_reviewers(root, web):
    path = make_agent(root, text=CLUTTERED)
    teammate()
    press(web, proposed(web), "Approve")
    assert path.read_text() == "- Likes tea\n- Vegan\n"


def test_an_editor_can_propose_and_withdraw_but_not_approve(root, db):
    make_agent(root, text=CLUTTERED)
    client = signed_in(editor())
    page = proposed(client)
    assert "data-revert" not in page.text
    assert "data-approve" not in page.text
    press(client, page, "Withdraw")
    assert "2 changes" in client.get(TIDY).text


def test_a_row_that_is_rejected_in_the_inbox_stays_and_is_not_offered_again(root, web):
    path = make_agent(root, text=CLUTTERED)
    proposed(web)
    press(web, web.get("/inbox/"), "Approve", choose=["row-1"])
    assert path.read_text() == f"- Likes tea\n{EXPIRED}- Vegan\n"
    assert "nothing to tidy up" in web.get(TIDY).text


def test_rejecting_every_row_rejects_the_tidy_up(root, web):
    path = make_agent(root, text=f"{DEFAULT_TEMPLATE}{bullets(60)}{EXPIRED}")
    page = press(web, proposed(web), "Approve", choose=["row-1", "row-2"])
    assert "since nothing was left to approve" in page.text
    assert path.read_text() == f"{DEFAULT_TEMPLATE}{bullets(60)}{EXPIRED}"
    assert "nothing to tidy up" in web.get(TIDY).text


def test_a_copy_stays_if_its_original_has_changed_since_the_page_was_shown(root, web):
    path = make_agent(root, text=CLUTTERED)
    page = proposed(web)
    path.write_text(f"- New\n- Likes coffee\n{EXPIRED}- Vegan\n- Likes tea\n")
    assert "1 row no longer applies" in web.get(page.request["PATH_INFO"]).text
    press(web, page, "Approve")
    assert path.read_text() == "- New\n- Likes coffee\n- Vegan\n- Likes tea\n"


def test_undo_keeps_what_was_written_after_the_tidy_up(root, web):
    path = make_agent(root, text=CLUTTERED)
    page = press(web, proposed(web), "Approve")
    path.write_text("- New\n- Likes tea\n- Vegan\n")
    press(web, page, "Revert this tidy-up")
    assert path.read_text() == f"- New\n{CLUTTERED}"
    assert "nothing to tidy up" in web.get(TIDY).text


def test_only_a_row_that_touches_a_persons_line_says_so(root, web):
    make_agent(root, text="- Likes tea\n- Likes tea\n")
    write_path.save(open_agent(), f"- Likes tea\n- Likes tea\n{EXPIRED}")
    copy, expired = proposed(web).context["prospect"].rows
    assert not copy.touches_a_persons_line
    assert expired.touches_a_persons_line


def test_a_merge_and_a_move_are_shown_and_applied(root, web):
    path = make_agent(root, text="## Profile\n- Ada\n\n## Notes\n- Likes tea\n- Likes green tea\n- Vegan\n")
    merge = Operation(
        OperationKind.MERGE, (5, 6), "They repeat each other.", text="Likes tea, above all green"
    )
    move = Operation(OperationKind.MOVE, (7,), "It always matters.", under=1)
    proposal = proposals.propose(open_agent(), [merge, move])
    page = web.get(f"/agents/ada/proposals/{proposal.pk}/")
    assert "- Likes green tea" in page.text
    assert "moves to the top of Profile." in page.text
    press(web, page, "Approve")
    assert path.read_text() == "## Profile\n- Vegan\n- Ada\n\n## Notes\n- Likes tea, above all green\n"


def test_a_purge_reaches_the_rows_and_they_still_apply(root, web):
    path = make_agent(root, text="- Lives at Rosenweg\n- Home is Rosenweg\n")
    merge = Operation(OperationKind.MERGE, (1, 2), "Both say Rosenweg.", text="At home at Rosenweg")
    proposal = proposals.propose(open_agent(), [merge])
    purges.purge(owner(), "Rosenweg")
    assert "Rosenweg" not in str(Proposal.objects.get().stored_operations)
    press(web, web.get(f"/agents/ada/proposals/{proposal.pk}/"), "Approve")
    assert path.read_text() == "- At home at [purged]\n"


def test_a_users_memory_is_tidied_by_itself(root, web):
    make_agent(root, text=CLUTTERED)
    agent = write_path.save(open_agent(user="ann"), "- Has a cat\n- Has a cat\n").agent
    press(web, proposed(web, f"/agents/{agent.address}/tidy/"), "Approve")
    assert open_agent(user="ann").snapshot.text == "- Has a cat\n"
    assert open_agent().snapshot.text == CLUTTERED


def test_an_expired_line_far_down_is_quoted_linked_and_retired_in_one_click(root, web):
    path = make_agent(root, text=f"{bullets(259)}{EXPIRED}- Vegan\n")
    page = web.get(REVIEW)
    assert "Line 260:</span> This line expired" in page.text
    assert "<code>- In Lisbon &lt;!-- until 2020-01-31 --&gt;</code>" in page.text
    assert 'href="/agents/ada/#line-260"' in page.text
    press(web, page, "Remove the line")
    assert path.read_text() == f"{bullets(259)}- Vegan\n"


def test_the_newer_line_is_told_by_the_history_and_not_by_its_place(root, web):
    path = make_agent(root, text="- Port: 8000\n")
    live().update("- Port: 9000\n- Port: 8000\n")
    page = web.get(REVIEW)
    assert '<code>- Port: 9000</code> <span class="tag">newer</span>' in page.text
    press(web, page, "Keep the newer")
    assert path.read_text() == "- Port: 9000\n"


def test_neither_line_is_called_newer_if_they_came_together(root, web):
    path = make_agent(root, text="- Port: 9000\n- Port: 8000\n")
    page = web.get(TIDY)
    assert "newer" not in page.text
    press(web, page, "Keep only line 2")
    assert path.read_text() == "- Port: 8000\n"


def test_a_dismissed_conflict_is_remembered_when_the_lines_move(root, web):
    path = make_agent(root, text="- Port: 9000\n- Port: 8000\n")
    press(web, web.get(TIDY), "Dismiss")
    path.write_text("- New\n- Port: 9000\n- Port: 8000\n")
    assert "Conflict" not in web.get(TIDY).text


def test_a_fix_follows_its_line_and_does_nothing_once_the_other_has_gone(root, web):
    path = make_agent(root, text="- Port: 9000\n- Port: 8000\n")
    one_tab, another = web.get(TIDY), web.get(TIDY)
    path.write_text("- New\n- Port: 9000\n- Port: 8000\n")
    press(web, one_tab, "Keep only line 1")
    refused = press(web, another, "Keep only line 2")
    assert refused.status_code == 409
    assert path.read_text() == "- New\n- Port: 9000\n"


def test_a_fix_that_the_policy_holds_says_so_on_its_button(root, web):
    path = under("review", root, "- Vegan\n- Vegan\n")
    assert "Proposed." in press(web, web.get(REVIEW), "Propose: Remove the copy").text
    assert path.read_text() == "- Vegan\n- Vegan\n"
    assert Proposal.objects.get().content == "- Vegan\n"


def test_a_viewer_gets_the_quotes_but_no_fix(root, db):
    make_agent(root, text="- Vegan\n- Vegan\n")
    page = signed_in(teammate("vera", Role.VIEWER)).get(REVIEW).text
    assert "<code>- Vegan</code>" in page
    assert "Remove the copy" not in page


@pytest.mark.parametrize(
    ("draft", "is_offered"), [("- New\n- Vegan\n- Vegan\n", True), ("- New\n- New\n- Vegan\n", False)]
)
def test_a_fix_is_offered_only_for_lines_that_are_saved(root, web, draft, is_offered):
    make_agent(root, text="- Vegan\n- Vegan\n")
    page = web.post("/agents/ada/preview/", {"content": draft}).text
    assert ("Remove the copy" in page) is is_offered


def test_a_quote_masks_a_secret(root, web):
    make_agent(root, text="- Password: tulip-88-garden\n")
    page = web.get(TIDY).text
    assert "<code>- Password: " in page
    assert "tulip-88-garden" not in page


def test_a_draft_of_a_memory_that_was_never_saved_has_quotes_but_no_fix(root, web):
    make_agent(root, text=None)
    page = web.post("/agents/ada/preview/", {"content": "- Port: 9000\n- Port: 8000\n"}).text
    assert "<code>- Port: 8000</code>" in page
    assert 'name="fix"' not in page


def test_a_line_of_several_sentences_is_not_removed_for_a_conflict_in_one(root, web):
    make_agent(root, text="The API runs on port 8080. Ann looks after it.\n\nThe API runs on port 9090.\n")
    page = web.get(TIDY).text
    assert "Keep only line 1" in page
    assert "Keep only line 3" not in page


@pytest.mark.parametrize(("label", "port"), [("Keep the newer", 9090), ("Keep the older", 8080)])
def test_a_conflict_across_files_is_fixed_in_the_file_that_has_the_line(home, web, label, port):
    folder = claude_code(
        home, {"MEMORY.md": "- Uses ruff\n", "api.md": "- The API runs on port 8080\n- Has docs\n"}
    )
    add(folder)
    web.get("/agents/claude-shop/")
    write(folder, {"MEMORY.md": "- Uses ruff\n- The API runs on port 9090\n"})
    pages = [web.get(f"/agents/claude-shop/{file}tidy/") for file in ("", "memories/api.md/")]
    [page] = [each for each in pages if label in each.text]
    assert 'href="/agents/claude-shop/#line-2"' in page.text
    assert 'href="/agents/claude-shop/memories/api.md/#line-1"' in page.text
    press(web, page, label)
    lines = {line for path in folder.iterdir() for line in path.read_text().splitlines()}
    assert lines == {"- Uses ruff", "- Has docs", f"- The API runs on port {port}"}


def test_a_file_of_entries_is_tidied_entry_by_entry(home, web):
    entry = "Works at night\nand on Sundays"
    folder = hermes(home, {"MEMORY.md": f"{entry}\n§\nLikes tea\n§\n{entry}\n§\nLikes tea"})
    agent = add(folder)
    press(web, proposed(web, f"/agents/{agent.id}/tidy/"), "Approve")
    assert (folder / "MEMORY.md").read_text() == f"{entry}\n§\nLikes tea"


def test_a_secret_is_still_listed_when_its_line_is_about_to_go(web, root):
    make_agent(root, text="- Password: tulip-88-garden <!-- until 2020-01-31 -->\n")
    page = web.get("/agents/ada/tidy/").text
    assert "The line expired after 2020-01-31" in page
    assert "replace it wherever it is used" in page


def test_the_page_leads_to_the_other_files_that_have_findings(home, web):
    add(claude_code(home, {"MEMORY.md": "- Uses ruff\n", "tea.md": "- Likes tea\n- Likes tea\n"}))
    page = web.get("/agents/claude-shop/tidy/").text
    assert 'findings in 1 other file: <a href="/agents/claude-shop/memories/tea.md/tidy/">' in page
