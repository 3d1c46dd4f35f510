"""What the inbox shows is the net difference from what reviewers accepted, and all of it can be reverted."""

import re

import pytest

from memory.core import files
from memory.core.errors import Unavailable
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.models import AuditEntry, MemoryRecord, Policy
from memory.services.agents import agent_settings, open_agents
from memory.services.index import scan
from memory.services.review import proposals, signoff
from memory.services.writes import write_path
from tests.callers import live
from tests.doors import output
from tests.pages import Forms, press
from tests.reviewing import decide, editor_saves, kinds, queue, sign_off, under
from tests.runtimes import add, claude_code, hermes, write
from tests.support import bullets, make_agent, open_agent, signed_in, teammate

pytestmark = pytest.mark.django_db
SECRET_LINE = "- password: tulip-88-garden\n"


def waiting():
    """Each entry's added lines, removed lines and risky kinds."""
    scan.scan()
    return [
        (change.diff.added_lines(), change.diff.removed_lines(), [f.kind for f in change.findings if f.risky])
        for entry in queue()
        for change in entry.changes
    ]


def edit(path, text):
    path.write_text(text)
    scan.scan()


def test_my_own_revert_is_never_offered_as_a_change(web, root):
    path = under("open", root, "- base\n- end\n")
    live().update(f"- base\n{SECRET_LINE}- end\n")
    page = web.get("/inbox/")
    live().update(f"- base\n{SECRET_LINE}- end\n- another\n")
    press(web, page, "Revert these", choose=["new-2"])
    assert waiting() == [(["- another"], [], [])]
    press(web, web.get("/inbox/"), "Revert all")
    assert (path.read_text(), waiting()) == ("- base\n- end\n", [])


def test_a_late_sign_off_does_not_accept_what_another_reviewer_reverted(web, root):
    path = under("open", root)
    live().update(f"- base\n{SECRET_LINE}")
    late = web.get("/inbox/")
    edit(path, f"- new\n- base\n{SECRET_LINE}")
    signoff.revert_version(open_agent(), 2)
    assert press(web, late, "Revert these").status_code == 409
    assert waiting() == [(["- new"], [], [])]


def test_an_approval_is_not_offered_again_beside_a_change_that_waits(web, root):
    path = under("review", root)
    edit(path, "- outside\n- base\n")
    stale = web.get("/inbox/")
    decide(proposals.approve, live().rewrite("- outside\n- base\n- approved\n"))
    assert waiting() == [(["- outside"], [], ["outside_edit"])]
    press(web, stale, "Revert all")
    assert (path.read_text(), waiting()) == ("- base\n- approved\n", [])


@pytest.mark.parametrize(("policy", "status"), [("open", "saved"), ("guarded", "pending")])
def test_six_of_seven_facts_going_in_three_edits_is_a_mass_deletion(root, policy, status):
    under(policy, root, bullets(7))
    answers = [live().rewrite(bullets(left)) for left in (5, 3)]
    assert [(each["status"], kinds(each)) for each in answers] == [("saved", []), (status, ["mass_deletion"])]
    live().rewrite(bullets(1))
    assert [finding.kind for finding in queue()[0].findings] == ["mass_deletion"]


def test_a_wipe_of_lines_that_still_wait_is_flagged_too(root):
    under("open", root)
    live().update(f"- base\n{bullets(12)}")
    live().update("- base\n- summary\n")
    assert waiting() == [(["- summary"], [], ["mass_deletion"])]


def test_the_loss_of_a_persons_waiting_line_stays_in_the_inbox_until_it_is_back(root):
    under("open", root)
    editor_saves("- base\n- mine\n")
    live().rewrite("- base\n")
    assert waiting() == [([], [], ["persons_line_removed"])]
    live().update("- base\n- mine\n")
    assert waiting() == [(["- mine"], [], [])]


def test_a_tools_first_write_is_a_diff_against_the_template(web, root):
    path = make_agent(root, text=None)
    output(live().call_tool, "edit_working_memory", append="- first")
    assert waiting() == [(["- first"], [], [])]
    press(web, web.get("/inbox/"), "Revert all")
    assert (path.read_text(), waiting()) == (DEFAULT_TEMPLATE, [])


@pytest.mark.parametrize(
    ("changed", "ticked", "expected"),
    [
        ("## A\n- b\n## B\n- c\n- a\n- new\n", "new-5", "## A\n- a\n- b\n## B\n- c\n- new\n"),
        ("## A\n- b\n- a\n## B\n- c\n- new\n", None, "## A\n- a\n- b\n## B\n- c\n- new\n"),
    ],
)
def test_a_move_can_be_reverted(web, root, changed, ticked, expected):
    path = under("open", root, "## A\n- a\n- b\n## B\n- c\n")
    edit(path, changed)
    moves = [row.change_id for row in queue()[0].changes[0].diff.rows if row.kind == "moved-to"]
    press(web, web.get("/inbox/"), "Revert these", choose=[ticked] if ticked else moves)
    assert (path.read_text(), waiting()) == (expected, [])


def test_a_blank_line_is_reverted_with_the_entry(web, root):
    path = under("open", root, "## A\n- a\n## B\n")
    edit(path, "## A\n- a\n\n## B\n")
    press(web, web.get("/inbox/"), "Revert all")
    assert path.read_text() == "## A\n- a\n## B\n"


def test_a_frozen_file_saved_as_latin_1_is_flagged_converted_and_reverted(web, root):
    path = under("frozen", root, "- café\n")
    path.write_bytes("- café\n- a new line, très long\n".encode("latin-1"))
    assert waiting() == [([], [], ["outside_edit"])]
    path.write_bytes(path.read_bytes().decode("latin-1").encode())
    press(web, web.get("/inbox/"), "Revert all")
    assert (path.read_text(), waiting()) == ("- café\n", [])


def test_reverting_the_older_of_two_outside_edits_opens_the_resolver(web, root):
    path = under("frozen", root, "- Port: 1000\n")
    edit(path, "- Port: 2000\n")
    edit(path, "- Port: 3000\n")
    conflict = web.post("/agents/ada/review/revert/2/", {"form_page": "/agents/ada/review/"})
    assert conflict.status_code == 409
    assert 'href="/agents/ada/review/">Cancel' in conflict.text
    press(web, conflict, "with these choices", choose=["mine"])
    assert (path.read_text(), waiting()) == ("- Port: 1000\n", [])


@pytest.mark.parametrize(
    "branch", ["- other\n", f"{bullets(30)}- rule <!-- pinned -->\n- more <!-- pinned -->\n"]
)
def test_a_flip_to_another_branch_and_back_leaves_no_entry(root, branch):
    text = f"{bullets(5)}- rule <!-- pinned -->\n"
    path = under("review", root, text)
    edit(path, branch)
    assert "pin_changed" in waiting()[0][2]
    edit(path, text)
    assert waiting() == []


@pytest.mark.parametrize("frozen", ["ada", "twin"])
def test_the_stricter_policy_holds_through_a_link_either_way(root, frozen):
    path = make_agent(root)
    make_agent(root, "twin", None).symlink_to(path)
    agent_settings.set_policy(open_agent(frozen), Policy.FROZEN)
    answer = live(name="twin" if frozen == "ada" else "ada").call_tool(
        {"name": "edit_working_memory", "input": {"append": "- new"}}
    )
    assert ("shares its file" in str(answer), path.read_text()) == (True, "- base\n")


def test_a_conflict_in_one_file_reverts_none_until_it_is_decided(web, home):
    folder = claude_code(home, {"MEMORY.md": "- [a](a.md)\n", "a.md": "- Port: 1000\n"})
    add(folder)
    write(folder, {"MEMORY.md": "- [a](a.md)\n- new\n", "a.md": "- Port: 2000\n"})
    scan.scan()
    page = web.get("/inbox/")
    write(folder, {"a.md": "- Port: 3000\n"})
    conflict = press(web, page, "Revert all")
    assert "- new" in (folder / "MEMORY.md").read_text()
    press(web, conflict, "with these choices", choose=["mine"])
    assert [path.read_text() for path in sorted(folder.iterdir())] == ["- [a](a.md)\n", "- Port: 1000\n"]
    assert waiting() == []


def test_an_entry_of_hermes_has_one_tick_and_is_reverted_whole(web, home):
    text = "First\n§\nStaging server\nport is 22\nuser deploy\n§\nLast"
    folder = hermes(home, {"MEMORY.md": text})
    add(folder)
    edit(folder / "MEMORY.md", "First\n§\nLast\n§\nAdded\nline")
    assert queue()[0].changes[0].diff.change_ids == {"old-3", "new-5"}
    press(web, web.get("/inbox/"), "Revert these", choose=["old-3"])
    assert (folder / "MEMORY.md").read_text() == f"{text}\n§\nAdded\nline"


def test_a_stale_page_does_not_overturn_a_sign_off(web, root):
    path = under("open", root)
    live().update("- base\n- new\n")
    stale = web.get("/inbox/")
    mate = signed_in(teammate())
    press(mate, mate.get("/inbox/"), "Revert these")
    refused = press(web, stale, "Revert all")
    assert refused.status_code == 409
    assert "mate has already reviewed this change to ada" in refused.text
    assert "Send it again" not in refused.text
    assert 'href="/inbox/">Go back to the page' in refused.text
    assert path.read_text() == "- base\n- new\n"


@pytest.mark.parametrize("button", ["Revert these", "the selected"])
@pytest.mark.parametrize("first", ["Revert these", "Revert all"])
def test_a_stale_sign_off_says_who_decided_and_is_not_audited(web, root, first, button):
    under("open", root)
    live().update("- base\n- new\n")
    stale = web.get("/inbox/")
    selected = [f"{open_agent().memory.pk}:2"] if button == "the selected" else []
    mate = signed_in(teammate())
    press(mate, mate.get("/inbox/"), first)
    answer = press(web, stale, button, choose=selected)
    assert "Nothing was done, because mate has already reviewed this change to ada." in answer.text
    assert answer.status_code == (200 if selected else 409)
    assert [entry.person for entry in AuditEntry.objects.filter(action="decide")] == ["mate"]


def test_a_change_that_cancelled_out_is_blamed_on_no_earlier_reviewer(web, root):
    under("open", root)
    live().update("- base\n- one\n")
    sign_off(open_agent(actor=teammate()), 2)
    live().update("- base\n- one\n- two\n")
    stale = web.get("/inbox/")
    live().update("- base\n- one\n")
    assert "a later write has already undone this change" in press(web, stale, "Revert all").text


@pytest.mark.parametrize("page", ["/inbox/", "/agents/ada/review/"])
def test_each_row_names_its_writer_and_none_is_the_reviewers(web, root, page):
    path = under("open", root, "- a\n- b\n")
    live().rewrite("- a\n- b\n- first\n")
    editor_saves("- a\n- b\n- first\n- the editor's\n")
    write_path.save(open_agent(), "- mine\n- a\n- b\n- first\n- the editor's\n")
    shown = web.get(page)
    assert re.findall(r'class="by".*?<strong>(\w+)', shown.text) == ["ada", "ed"]
    done = press(web, shown, "Revert all")
    assert path.read_text() == "- mine\n- a\n- b\n"
    assert "Reverted 2 changes to ada. The memory is back to its last reviewed text." in done.text
    assert AuditEntry.objects.get(action="decide").detail == "Reverted 2 changes up to version 4"
    assert waiting() == []


@pytest.mark.parametrize("page", ["/inbox/", "/agents/ada/review/"])
def test_a_lost_line_that_is_no_net_change_is_shown_masked_and_can_be_put_back(web, root, page):
    path = under("open", root)
    editor_saves(f"- base\n- ask Kim first\n{SECRET_LINE}")
    live().rewrite("- base\n")
    shown = web.get(page)
    assert "- ask Kim first" in shown.text
    assert "tulip" not in shown.text
    version_page = re.search(r'href="([^"]+)">Open version 3 to revert it', shown.text)[1]
    press(web, web.get(version_page), "Revert only this change")
    assert path.read_text() == f"- base\n- ask Kim first\n{SECRET_LINE}"
    assert waiting() == [(["- ask Kim first", SECRET_LINE.strip()], [], ["secret"])]


def test_a_reason_with_nothing_ticked_is_not_signed_off(web, root):
    under("open", root)
    live().update("- base\n- new\n")
    refused = press(web, web.get("/inbox/"), "Revert these", reason="Not so")
    assert refused.status_code == 400
    assert "ticked nothing" in refused.text
    assert waiting() == [(["- new"], [], [])]


@pytest.fixture
def two_topics(db, home):
    folder = claude_code(home, {"MEMORY.md": "- [a](a.md)\n", "a.md": "- Port: 1000\n"})
    add(folder)
    return folder


def test_one_form_reverts_a_file_and_a_line_and_signs_off_the_rest(web, two_topics):
    new_topic = "---\nname: b\n---\n- Terse\n"
    write(two_topics, {"a.md": "- Port: 1000\n- good\n- bad\n", "b.md": new_topic})
    scan.scan()
    form = next(form for form in Forms(web.get("/inbox/")).posting if "not_shown" in form.fields)
    topic, new = (MemoryRecord.objects.get(name=name).pk for name in ("a.md", "b.md"))
    assert [value for name, value in form.choices if name == f"{new}-revert"] == ["all", "new-4"]
    sent = form.fields | {"prefix": [topic, new], f"{topic}-revert": "new-3", f"{new}-revert": "all"}
    done = web.post(form.action, sent, follow=True)
    assert "and signed off the rest. Removed 1 new file: b.md." in done.text
    assert (two_topics / "a.md").read_text() == "- Port: 1000\n- good\n"
    assert not (two_topics / "b.md").exists()
    assert waiting() == []


@pytest.mark.parametrize("name", ["MEMORY.md", "a.md"])
def test_reverting_all_does_not_sign_off_a_secret_that_stays(web, two_topics, name):
    agent = open_agents.at_memory(open_agent("claude-shop"), name)
    write_path.save(agent, agent.snapshot.text + SECRET_LINE)
    write(two_topics, {"a.md": f"- theirs\n{(two_topics / 'a.md').read_text()}"})
    scan.scan()
    done = press(web, web.get("/inbox/"), "Revert all")
    assert "The memory is back to its last reviewed text. This agent has more to review." in done.text
    assert waiting() == [([], [], ["secret"])]


def test_a_finding_about_another_file_goes_with_the_revert(web, two_topics):
    (two_topics / "a.md").unlink()
    scan.scan()
    done = press(web, web.get("/inbox/"), "Revert all")
    assert "more to review" not in done.text
    assert "Nothing to review" in done.text


def test_a_change_too_long_to_show_is_reverted_with_its_entry_but_not_signed_off(web, two_topics):
    changes = {"MEMORY.md": "- [a](a.md)\n- new\n", "a.md": f"- Port: 1000\n{bullets(70)}"}
    write(two_topics, changes)
    scan.scan()
    page = web.get("/inbox/")
    assert 'name="seen"' not in page.text
    assert "This agent has more to review" in press(web, page, "Sign off what is shown").text
    assert [len(added) for added, _, _ in waiting()] == [70]
    press(web, web.get("/inbox/"), "Revert all")
    assert (two_topics / "a.md").read_text() == "- Port: 1000\n"
    assert waiting() == []


def test_reverting_an_entry_covers_the_files_that_it_has_no_room_for(web, two_topics):
    write(two_topics, {f"topic-{number}.md": f"- Note {number}\n" for number in range(22)})
    scan.scan()
    press(web, web.get("/inbox/"), "Revert all")
    assert sorted(path.name for path in two_topics.iterdir()) == ["MEMORY.md", "a.md"]


def test_a_file_that_cannot_be_written_is_named_and_still_waits(web, two_topics, monkeypatch):
    write(two_topics, {"MEMORY.md": "- [a](a.md)\n- new\n", "a.md": "- Port: 2000\n"})
    scan.scan()
    stage = files.stage

    def full_disk_for_the_topic(path, *arguments):
        if path.name == "a.md":
            raise Unavailable("The disk is full.")
        stage(path, *arguments)

    monkeypatch.setattr(files, "stage", full_disk_for_the_topic)
    done = press(web, web.get("/inbox/"), "Revert all")
    assert "Reverted 1 change" in done.text
    assert "a.md still waits. The disk is full." in done.text
    assert waiting() == [(["- Port: 2000"], [], [])]


@pytest.mark.parametrize("policy", ["open", "review"])
def test_deciding_again_with_no_reason_keeps_the_earlier_one(web, root, policy):
    under("open", root)
    live().update("- base\n- bad\n")
    press(web, web.get("/inbox/"), "Revert all", reason="It was retired")
    agent_settings.set_policy(open_agent(), Policy(policy))
    output(live("later").call_tool, "edit_working_memory", append="- bad")
    press(
        web, web.get("/inbox/"), "Revert these" if policy == "open" else "approve the rest", choose=["new-2"]
    )
    assert queue() == []
    assert [each.reason for each in open_agent().memory.rejections.all()] == ["It was retired"]


def test_the_last_writer_is_not_the_reviewer_who_reverted_something_else(root):
    under("open", root)
    live().rewrite("- first\n- base\n")
    live().rewrite("- first\n- base\n- second\n")
    signoff.revert_version(open_agent(), 2)
    assert queue()[0].latest.author == "ada"


def test_the_review_tab_leads_to_a_topic_that_waits(web, home):
    folder = claude_code(home, {"MEMORY.md": "- [a](a.md)\n", "a.md": "- Port: 1000\n"})
    add(folder)
    edit(folder / "a.md", "- Port: 2000\n")
    record = queue()[0].record
    main = web.get(f"/agents/{record.agent_id}/review/")
    assert "1 other file waits for review" in main.text
    assert 'Review <span class="tag">waiting' in main.text


def test_findings_that_are_not_listed_are_counted(web, root):
    make_agent(root, text="".join(f"- Password: rose-77-field{number}\n" for number in range(60)))
    assert re.search(r"And \d+ more", web.get("/agents/ada/review/").text)
    assert "Show all findings" in web.get("/inbox/").text


def test_signing_off_the_selected_with_none_selected_stays_in_the_inbox(web, root):
    under("open", root)
    live().update("- base\n- new\n")
    answer = press(web, web.get("/inbox/"), "the selected")
    assert answer.redirect_chain == [("/inbox/", 302)]
    assert "Nothing is selected" in answer.text


def test_a_finding_that_waits_is_listed_once_and_can_be_dismissed_there(web, root):
    under("open", root)
    live().update("- base\n- Password: tulip-88-garden\n")
    page = web.get("/agents/ada/review/")
    assert page.text.count(">Purge…<") == 1
    page = press(web, page, "Dismiss")
    assert ">Purge…<" not in page.text
    assert open_agent().memory.unreviewed
    assert ">Purge…<" in press(web, page, "Show it again").text


def test_a_change_that_was_too_long_to_show_is_not_accepted_in_bulk(web, root):
    under("open", root)
    live().update("- base\n" + "".join(f"- w{number}\n" for number in range(70)))
    answer = web.post("/inbox/sign-off/", {"seen": f"{open_agent().memory.pk}:2"}, follow=True)
    assert "ada was not signed off. The change is too long for the inbox." in answer.text
    assert open_agent().memory.unreviewed


def test_a_proposal_that_was_too_long_to_show_is_not_approved_in_bulk(web, root):
    path = under("review", root)
    live().rewrite("- base\n" + "".join(f"- w{number}\n" for number in range(70)))
    proposal = open_agent().memory.proposals.get()
    answer = web.post("/inbox/sign-off/", {"proposal": f"{proposal.pk}:{proposal.version}"}, follow=True)
    assert "The change is too long for the inbox." in answer.text
    assert path.read_text() == "- base\n"


def test_one_edit_and_its_findings_are_decided_in_one_panel_with_one_kind_of_each_button(web, root):
    under("open", root, "- Port: 8000\n")
    live().update(f"- Port: 8000\n- Port: 9000\n{SECRET_LINE}")
    page = web.get("/agents/ada/review/")
    assert re.findall(r"<h2>(.*?)</h2>", page.text.partition("<main")[2]) == ["Changes to sign off or revert"]
    buttons = [button["text"] for form in Forms(page).forms for button in form.buttons]
    assert buttons.count("Revert all") == 1
    assert buttons.count("Dismiss") == 2
    assert "Keep both" not in buttons


def test_a_finding_that_was_signed_off_is_listed_apart_from_a_later_change(web, root):
    under("open", root, "- Vegan\n- Vegan\n")
    press(web, web.get("/inbox/"), "Sign off the file as it is")
    live().update("- Vegan\n- Vegan\n- new\n")
    change, _, rest = web.get("/agents/ada/review/").text.partition("Findings in the rest of the file")
    assert "Duplicate" not in change
    assert "Duplicate" in rest


def test_the_review_tab_does_not_say_that_nothing_waits_while_a_proposal_does(web, root):
    under("review", root)
    assert "Nothing waits" in web.get("/agents/ada/review/").text
    live().update("- base\n- new\n")
    page = web.get("/agents/ada/review/").text
    assert "Nothing waits" not in page
    assert "Proposals to approve or reject" in page


def test_front_matter_has_no_tick_and_one_box_covers_its_file(web, two_topics):
    write(two_topics, {"a.md": "- Port: 2000\n", "b.md": "---\nname: b\n---\n- Terse\n"})
    scan.scan()
    page = web.get("/inbox/")
    name = f"{MemoryRecord.objects.get(name='b.md').pk}-revert"
    ticks = [value for form in Forms(page).posting for each, value in form.choices if each == name]
    assert ticks == ["all", "new-4"]
