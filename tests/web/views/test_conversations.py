"""A proposal from its first write to its decision, as people meet it on the pages."""

import pytest

from memory.models import AuditEntry, Proposal, Role
from memory.services.history import lines
from memory.services.review import comments, proposals
from memory.services.review.inbox import Inbox
from memory.services.writes import write_path
from tests.callers import live
from tests.doors import output
from tests.pages import press
from tests.reviewing import decide, queue, under
from tests.support import bullets, open_agent, owner, signed_in, teammate

pytestmark = pytest.mark.django_db
SECRET = "tulip-88-garden"


def page_of(client, answer):
    return client.get(f"/agents/ada/proposals/{answer['proposal_id']}/")


def append(caller, line):
    return output(caller.call_tool, "edit_working_memory", append=line)


@pytest.fixture
def clash(root):
    """The file, a caller, and its proposal, which clashes with one that was approved first."""
    path = under("review", root, "- Port: 8000\n- stays\n")
    second = live("second")
    first = live("first").rewrite("- Port: 8001\n- stays\n")
    answer = second.rewrite("- Port: 8002\n- stays\n")
    decide(proposals.approve, first)
    return path, second, answer


@pytest.mark.parametrize(
    ("side", "expected", "status"),
    [
        ("mine", "- Port: 8002\n- stays\n", "approved"),
        ("both", "- Port: 8001\n- Port: 8002\n- stays\n", "approved"),
        ("theirs", "- Port: 8001\n- stays\n", "rejected"),
    ],
)
def test_a_clashing_proposal_is_decided_in_the_resolver(web, clash, side, expected, status):
    path, _, answer = clash
    assert "Open it to decide" in web.get("/inbox/").text
    page = page_of(web, answer)
    assert page.context["diff"].old_text == path.read_text()
    undecided = press(web, page, "Approve with these choices")
    assert undecided.status_code == 409
    press(web, undecided, "with these choices", choose=[side])
    assert path.read_text() == expected
    assert Proposal.objects.get(pk=answer["proposal_id"]).status == status
    assert queue() == []


def test_an_edit_that_was_begun_before_the_clash_goes_through_the_resolver(web, root):
    path = under("review", root, "- Port: 8000\n")
    first = live("first").rewrite("- Port: 8001\n")
    page = page_of(web, live("second").rewrite("- Port: 8002\n"))
    decide(proposals.approve, first)
    conflict = press(web, page, "Approve", edited="- Port: 8003\n")
    press(web, conflict, "with these choices", choose=["mine"])
    assert path.read_text() == "- Port: 8003\n"


def test_a_clash_stays_when_its_author_proposes_something_else(web, clash):
    path, author, answer = clash
    later = append(author, "- another")
    assert later["proposal_id"] == answer["proposal_id"]
    assert "conflicts with a later change" in " ".join(later["notes"])
    press(web, page_of(web, answer), "Approve with these choices", choose=["mine"])
    assert path.read_text().startswith("- Port: 8002\n- stays\n")
    assert "- another" in path.read_text()


def test_a_clash_stays_when_its_author_sends_the_file_as_it_is_and_goes_when_it_edits_that_line(clash):
    _, author, answer = clash
    assert author.update(author.read()["content"])["status"] == "unchanged"
    assert queue()[0].prospect.merge.clashes
    author.read()
    assert author.update("- Port: 8005\n- stays\n")["proposal_id"] == answer["proposal_id"]
    assert (queue()[0].prospect.merge.clashes, queue()[0].prospect.text) == ([], "- Port: 8005\n- stays\n")


def test_a_reason_goes_with_the_lines_that_are_rejected(web, root):
    path = under("review", root)
    author = live()
    author.update("- base\n- good\n- bad\n")
    press(web, web.get("/inbox/"), "the rest", choose=["new-3"], reason="Not so")
    assert path.read_text() == "- base\n- good\n"
    assert author.read()["proposals"][0]["reason"] == "Not so. “- bad” was not added."


def test_an_approval_with_every_line_ticked_is_a_rejection(web, root):
    path = under("review", root)
    author = live()
    page = page_of(web, author.update("- base\n- bad\n"))
    assert "nothing was left to approve" in press(web, page, "Approve", choose=["new-2"]).text
    assert (path.read_text(), author.read()["proposals"][0]["status"]) == ("- base\n", "rejected")


def test_an_edited_approval_says_who_wrote_what_to_people_and_to_the_agent(web, root):
    path = under("review", root, "- base\n- old\n")
    author = live()
    answer = author.rewrite("- base\n- likes tea\n- owns a yacht\n")
    press(web, page_of(web, answer), "Approve", edited="- base\n- old\n- likes tea\n- reads poems\n")
    blamed = lines.blame(open_agent().memory, path.read_text(), [3, 4])
    assert [(line.text, line.version.author) for line in blamed] == [
        ("- likes tea", "ada"),
        ("- reads poems", "owner"),
    ]
    outcome = page_of(web, answer).context["outcome"]
    assert [(part.version.author, part.diff.added_lines()) for part in outcome.applied] == [
        ("ada", ["- likes tea"]),
        ("owner", ["- reads poems"]),
    ]
    assert author.read()["proposals"][0]["reason"] == (
        "“- owns a yacht” was not added. “- old” was not removed. owner wrote “- reads poems”."
    )
    assert queue() == []


def test_a_person_revises_and_withdraws_one_proposal_with_one_thread(web, root):
    path = under("review", root)
    editor = teammate("ed", Role.EDITOR)
    theirs = signed_in(editor)
    answer = {"proposal_id": write_path.save(open_agent("ada", editor), "- base\n- Port: 80\n").proposal_id}
    press(web, page_of(web, answer), "Comment", text="It is 8080")
    assert "Your proposal" in theirs.get("/agents/ada/").text
    assert "Your proposal" not in web.get("/agents/ada/").text

    page = press(theirs, page_of(theirs, answer), "Propose this revision", edited="- base\n- Port: 8080\n")
    assert page.context["diff"].added_lines() == ["- Port: 8080"]
    assert [change.added_lines() for _, _, change in page.context["revisions"]] == [["- Port: 80"]]
    assert "It is 8080" in page.text
    assert Proposal.objects.count() == 1

    assert "withdrawn by ed" in press(theirs, theirs.get("/agents/ada/"), "Withdraw").text
    assert (path.read_text(), queue(), Proposal.objects.get().status) == ("- base\n", [], "superseded")


def test_a_revision_during_my_edit_keeps_my_text_and_its_own(web, root):
    path = under("review", root, "- base\n- end\n")
    author = live()
    page = page_of(web, author.update("- base\n- likes tee\n- end\n"))
    author.update("- base\n- likes tee\n- end\n- later\n")
    refused = press(web, page, "Approve", edited="- base\n- likes tea\n- end\n")
    assert (refused.status_code, path.read_text()) == (409, "- base\n- end\n")
    press(web, refused, "Approve")
    assert path.read_text() == "- base\n- likes tea\n- end\n- later\n"


def test_my_edit_is_shown_again_if_someone_else_decides_first(web, root):
    under("review", root)
    answer = live().update("- base\n- new\n")
    page = page_of(web, answer)
    decide(proposals.reject, answer, "No", actor=teammate())
    assert "- my own words" in press(web, page, "Approve", edited="- my own words\n").text


def test_the_only_reviewer_may_approve_their_own_and_that_is_recorded(web, root):
    path = under("review", root)
    teammate("ed", Role.EDITOR)
    write_path.save(open_agent(), "- mine\n")
    press(web, web.get("/inbox/"), "the rest")
    assert path.read_text() == "- mine\n"
    assert AuditEntry.objects.filter(detail__contains="their own, as its only reviewer").count() == 1
    teammate("second", agent=open_agent().record)
    write_path.save(open_agent(), "- mine again\n")
    assert not queue()[0].may_review


def test_routine_proposals_are_counted_and_approved_in_bulk(web, root):
    path = under("review", root)
    for session, line in enumerate(["- one", "- two", f"- password: {SECRET}"]):
        append(live(str(session)), line)
    assert web.get("/overview/").context["proposals"] == 3
    one, two, risky = (f"{each.pk}:{each.version}" for each in Proposal.objects.order_by("pk"))
    inbox = web.get("/inbox/")
    assert f'value="{risky}"' not in inbox.text
    press(web, inbox, "the selected", choose=[one, two])
    assert {"- one", "- two"} < set(path.read_text().splitlines())
    assert "decide it by itself" in web.post("/inbox/sign-off/", {"proposal": risky}, follow=True).text
    assert SECRET not in path.read_text()


def test_a_secret_needs_confirming_on_its_own_page_and_is_masked_in_a_conflict(web, root):
    under("review", root, f"- password: {SECRET}0\n- password for b: {SECRET}\n- Port: 1\n")
    first = live("a").rewrite(f"- password: {SECRET}1\n- password for b: {SECRET}\n- Port: 1\n")
    second = live("b").rewrite(f"- password: {SECRET}2\n- password for b: {SECRET}\n- Port: 1\n")
    decide(proposals.approve, first)
    page = page_of(web, second)
    assert "This change has a secret" in page.text
    assert f"{SECRET}0" not in page.text
    conflict = press(web, page, "Approve with these choices")
    assert conflict.status_code == 409
    _, shown = conflict.text.split("Choose a side")  # above that, hidden fields carry the text box's text
    assert f"password: {SECRET}" not in shown


def test_every_session_hears_of_a_rejection_once(root):
    under("review", root)
    decide(proposals.reject, live("gone").update("- base\n- new\n"), "Not true")
    for session in ("a", "b", "gone"):
        assert [each["reason"] for each in live(session).read()["proposals"]] == ["Not true"]
        assert live(session).read()["proposals"] == []


def test_a_decision_takes_a_proposals_threads_out_of_the_inbox_until_someone_writes_again(root):
    under("review", root)
    answer = live().update("- base\n- new\n")
    theirs = open_agent("ada", teammate())
    thread = comments.start(theirs, "Sure?", proposal=Proposal.objects.get())
    assert Inbox(owner()).replies().count() == 1
    assert "mate commented: “Sure?”" in live().read()["notes"][0]
    decide(proposals.approve, answer)
    assert Inbox(owner()).tally().count == 0
    comments.reply(theirs, thread.pk, "It was wrong")
    assert Inbox(owner()).replies().count() == 1


def test_an_approved_text_that_is_over_its_budget_does_not_return_to_the_inbox(root):
    under("review", root)
    decide(proposals.approve, live().update(f"- base\n{bullets(60)}"))
    assert (open_agent().memory.lines_cut > 0, queue()) == (True, [])
