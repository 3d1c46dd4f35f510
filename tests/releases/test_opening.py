"""What each release stored is all there. Its story.py, under tests/data/releases/, is how it came about."""

import json
import re
from collections import Counter

import pytest

from tests.releases.installation import rows_in_sqlite
from tests.support import eventually

TITLE = "# Made-up example data\n"
FROZEN_MEMORY = "Not changed. This memory is frozen"


def fields(items, *names):
    return [[item[name] for name in names] for item in items]


def blame_of(installation, agent):
    """Each line's number and text, with the version and the author that it is credited to."""
    rows = installation.signed_in("example-viewer").rows(f"/agents/{agent}/blame/")
    found = (re.fullmatch(r"(?P<credit>v\d+ \S+) \D*(?P<line>\d+ .*)", row) for row in rows)
    return {match["line"]: match["credit"] for match in found if match}


def test_opening_loses_no_rows(opened, tmp_path):
    opened.release.lay_out_folders(tmp_path)
    expected = rows_in_sqlite(tmp_path / "data/memory.sqlite3")
    expected["memory_version"] += expected.pop("memory_intent")  # the interrupted save is completed
    if opened.source == "archive":
        del expected["memory_signinlink"]  # a backup leaves logins out
    shrunk = [table for table, count in expected.items() if opened.rows.get(table, 0) < count]
    assert shrunk == []


def test_a_restore_says_that_old_purges_need_the_old_secret_key(opened):
    assert ("only with the original secret key" in opened.said) == (opened.source == "archive")


def test_every_memory_file_keeps_its_bytes(opened):
    folder = opened.release.folder
    memories = [path.relative_to(folder) for path in folder.rglob("*.md") if path.name != "PERSONA.md"]
    originals = {path: (folder / path).read_bytes() for path in memories if path.parts[0] != "laptop"}
    assert len(originals) == opened.by_format(10, 23)
    assert {path: (opened.folder / path).read_bytes() for path in originals} == originals


def test_the_agents_are_listed_without_the_archived_and_the_deleted(opened):
    names = ["connected", "crlf", "flagged", "frozen", "held", "interrupted", "notes", "open", "strict"]
    names += opened.by_format(
        [], ["claude-code", "hermes", "long", "markdown", "openclaw", "shop", "synced@example-laptop"]
    )
    assert sorted(agent["id"] for agent in opened.listed) == sorted(f"example-{name}" for name in names)
    assert [agent for agent in opened.listed if agent["problem"]] == []


def test_an_archived_agent_is_still_archived(opened):
    assert [agent["id"] for agent in opened.json("agents", "--archived")] == ["example-archived"]


def test_history_keeps_each_version_with_its_author_source_and_note(opened):
    versions = opened.json("history", "example-notes")
    assert fields(versions, "number", "author", "source", "note", "tokens") == [
        [8, "example-reviewer", "restore", "Restored version 6", 75],
        [7, "example-editor", "browser", "", 75],
        [6, "owner", "command", "Alpha has its budget", 75],
        [5, "unknown", "outside", "", 88],
        [4, "example-reviewer", "browser", "", 81],
        [3, "example-notes", "tool", "", 69],
        [2, "example-editor", "browser", "Beta has started", 57],
        [1, "owner", "browser", "Created", 45],
    ]
    assert versions[3]["content"].endswith("  - Book a room\n- Uses the old printer\n")


def test_a_version_string_that_a_client_kept_still_names_the_same_text(opened):
    assert opened.get("agents/example-notes/memory")["version"] == "52141dbd7648c8b7c1c9a5b17ee94b2a"


def test_a_deleted_agent_keeps_its_history(opened):
    versions = opened.get("agents/example-deleted/history")["items"]
    assert fields(versions, "deleted", "content") == [[True, ""], [False, TITLE + "- Outlives its folder\n"]]


def test_a_crlf_file_in_other_scripts_reads_as_it_was_purged(opened):
    lines = "- Любит чай\n- 会議は三時\n- The door opens to [purged]\n- Parks at [purged]\n"
    assert opened.get("agents/example-crlf/memory")["content"] == TITLE + lines
    assert "example-door" not in str(opened.get("agents/example-crlf/history"))


def test_blame_names_who_wrote_each_line(opened):
    expected = {
        "3 ## Alpha": "v1 owner",
        "4 - Status: on track": "v1 owner",
        "5 - Alpha tasks": "v1 owner",
        "6 - Write the plan": "v1 owner",
        "7 - 草案を送る": "v3 example-notes",
        "12 - Beta tasks": "v1 owner",
        "14 - Book a room": "v4 example-reviewer",  # though it was removed, and came back in version 8
    }
    blame = blame_of(opened, "example-notes")
    assert {line: blame[line] for line in expected} == expected


def test_a_line_repeated_under_another_heading_keeps_the_writer_that_its_release_gave_it(opened):
    # Format 1 knew a line by its text alone, and so credited the writer of its first copy.
    blame = blame_of(opened, "example-notes")
    assert blame["10 - Status: on track"] == opened.by_format("v1 owner", "v2 example-editor")
    assert blame["11 - Needs a budget"] == opened.by_format("v1 owner", "v2 example-editor")
    assert blame["13 - Write the plan"] == opened.by_format("v1 owner", "v4 example-reviewer")


def test_a_purged_line_is_still_its_first_writers(opened):
    rows = opened.signed_in().rows("/agents/example-crlf/blame/")
    [door] = [row for row in rows if "The door opens to [purged]" in row]
    assert door.startswith("v2 example-editor")


@pytest.mark.parametrize(
    ("line", "writer", "remover"),
    [
        ("- Cancel the room", "example-editor", "example-reviewer"),
        ("- Uses the old printer", "outside edit", "owner"),
    ],
)
def test_a_removed_line_keeps_its_section_writer_and_remover(opened, line, writer, remover):
    [row] = [row for row in opened.signed_in().rows("/agents/example-notes/removed/") if line in row]
    written, _, removed = row.partition("Removed")
    assert opened.by_format("In Beta", "In Made-up example data › Beta") in written
    assert writer in written
    assert remover in removed


def test_proposals_keep_their_outcomes(opened):
    proposals = opened.get("agents/example-held/proposals")["items"]
    superseded = opened.by_format([["superseded", "example-held", None, ""]], [])  # now it is a revision
    assert fields(proposals, "status", "author", "decided_by", "reason") == [
        ["pending", "example-held", None, ""],
        *superseded,
        ["rejected", "example-held", "example-reviewer", "Tests always run."],
        ["approved", "example-held", "example-reviewer", ""],
    ]


def test_the_approval_that_died_after_its_rename_gets_its_author_and_its_reviewer(opened):
    versions = opened.get("agents/example-interrupted/history")["items"]
    assert fields(versions, "number", "author", "source", "note") == [
        [2, "example-interrupted", "tool", "Approved by example-reviewer"],
        [1, "owner", "browser", "Created"],
    ]
    proposals = opened.get("agents/example-interrupted/proposals")["items"]
    assert fields(proposals, "status", "decided_by") == [["approved", "example-reviewer"]]


def test_the_inbox_has_what_waited_and_not_what_was_signed_off(opened):
    owner = opened.signed_in()
    inbox = owner.text("/inbox/")
    assert "Γράφει ελληνικά" in inbox
    assert "Added in a text editor" in inbox
    assert "Nothing waits for review" in owner.text("/agents/example-notes/review/")


def test_comments_stay_on_their_line_and_their_proposal(opened):
    review = opened.signed_in().text("/agents/example-notes/review/")
    assert "Line 14: - Book a room Resolved by example-editor" in review
    assert "Which room? example-reviewer" in review
    assert "The small one." in review
    assert "Is this still true?" in opened.signed_in().text("/agents/example-held/proposals/4/")


def test_a_flag_stands_and_a_dismissed_finding_stays_dismissed(opened):
    findings = opened.get("agents/example-flagged/findings")["items"]
    assert [finding["kind"] for finding in findings] == ["outside_edit"]


def test_an_agent_keeps_its_owner_and_labels(opened):
    page = opened.signed_in().get("/agents/example-notes/settings/").text
    assert "selected>example-editor<" in page
    assert 'value="example-label"' in page


@pytest.mark.parametrize(
    ("number", "outcomes"),
    [
        (1, {"open": "Undone", "strict": "Withdrawn", "frozen": FROZEN_MEMORY}),
        (2, {"open": "Not undone. The memory changed since", "strict": "Undoing it is proposed"}),
        (3, {"open": "Merged", "strict": "Not changed. You have a "}),
        (4, {"open": "Unchanged"}),
        (5, {"open": "Saved", "strict": "Pending", "frozen": FROZEN_MEMORY}),
    ],
)
def test_a_correction_keeps_its_outcome_for_each_agent(opened, number, outcomes):
    page = opened.signed_in("example-editor").text(f"/corrections/{number}/")
    for agent, outcome in outcomes.items():
        assert f"example-{agent} {outcome}" in page


def test_people_keep_their_roles(opened):
    page = opened.signed_in().text("/people/")
    assert "example-editor is editor of all agents" in page
    assert "group example-reviewers is reviewer of all agents" in page
    assert "example-viewer is viewer of label example-label" in page
    assert "example-viewer is editor of example-crlf" in page


def test_roles_on_a_label_and_on_an_agent_reach_those_agents_alone(opened):
    visible = opened.get("agents", token="personal read-only")["items"]
    assert sorted(agent["id"] for agent in visible) == ["example-crlf", "example-notes"]


def test_a_deactivated_person_cannot_sign_in(opened):
    response = opened.visitor().submit(
        "/login/", username="example-leaver", password=opened.about["password"]
    )
    assert response.status_code == 403


def test_failed_logins_still_count(opened):
    assert opened.visitor().submit("/login/", username="example-guesser", password="wrong").status_code == 429


def test_tokens_keep_their_holders_and_states(opened):
    assert fields(opened.json("token", "list"), "name", "agent", "person", "read_only", "state") == [
        *opened.by_format([], [["example machine", None, "example-editor", False, "active"]]),
        ["example held", "example-held", None, False, "active"],
        ["example active", "example-connected", None, False, "active"],
        ["example read-only", "example-connected", None, True, "active"],
        ["example revoked", "example-connected", None, False, "revoked"],
        ["example personal", None, "example-editor", False, "active"],
        ["example viewer", None, "example-viewer", True, "active"],
        ["example personal revoked", None, "example-editor", False, "revoked"],
        *opened.by_format([], [["example bound", "example-shop", None, False, "active"]]),
    ]


@pytest.mark.parametrize(
    ("token", "status"),
    [("active", 200), ("read-only", 200), ("revoked", 401), ("personal revoked", 401), ("held", 404)],
)
def test_an_old_token_opens_what_it_did(opened, token, status):
    assert opened.request("GET", "agents/example-connected/history", token).status_code == status


def test_a_read_only_token_still_cannot_write(opened):
    answer = opened.call("example-connected", "edit_working_memory", token="read-only", append="- More")
    assert answer["error"]["code"] == "forbidden"


def test_a_buffer_keeps_its_items(opened):
    items = opened.get("agents/example-connected/buffer?session=example-session")["items"]
    assert fields(items, "content", "buffer_type", "priority", "tags", "activation", "age_ticks") == [
        ["三時に会議", "verbal", "critical", ["today"], 0.85, 1],
        ["Call back", "verbal", "high", ["today"], 0.6, 1],
    ]


def test_activity_keeps_prompts_calls_errors_and_expiries(opened):
    page = opened.signed_in().text("/agents/example-connected/activity/")
    served = opened.by_format(
        "25 of 25 tokens of memory, without lines 2–3", "22 of 25 tokens of memory, without line 3"
    )
    assert f"Prompt served {served} Version 1 example-hook" in page
    assert "Tool call read_working_memory Version 1 example-session" in page
    assert "Error edit_working_memory: `old` is not in the memory." in page
    assert "Expired Fades at once" in page


def test_past_purges_say_which_text_is_allowed_again(opened):
    allowed, refused = [row for row in opened.signed_in().rows("/purge/", "li") if "stored text" in row]
    assert "Allowed again" in allowed
    assert "1 file and 1 stored text" in refused
    assert "Allowed again" not in refused


def test_the_audit_log_keeps_its_entries(opened):
    export = opened.signed_in().get("/audit/?format=jsonl").text
    entries = [json.loads(line) for line in export.splitlines()]
    assert ["example-reviewer", f"Rejected proposal {opened.by_format(2, 3)}"] in fields(
        entries, "person", "detail"
    )
    counts = Counter(entry["action"] for entry in entries)
    del counts["login"], counts["refusal"]  # other tests add to these
    assert counts == opened.by_format(
        {"access": 16, "agent": 11, "policy": 7, "propose": 10, "token": 9, "write": 35},
        {
            "access": 27,
            "agent": 21,
            "policy": 10,
            "propose": 11,
            "token": 11,
            "write": 65,
            "erase": 2,
            "prune": 1,
        },
    ) | {
        # Finishing the interrupted approval logs it. Format 1 did not, when it made its backup.
        "decide": opened.by_format(7 if opened.source == "folder" else 6, 8),
        "pin": 1,
        "purge": 3,
    }


def test_the_notifications_that_waited_are_sent(opened):
    eventually(lambda: len(opened.announced) == 10)
    assert opened.announced[0] == {
        **opened.by_format({"id": 1}, {"id": 3, "memory": "working-memory.md"}),
        "text": "A change to example-flagged by unknown was flagged: outside_edit.",
        "event": "flagged",
        "agent": "example-flagged",
        "author": "unknown",
        "kinds": ["outside_edit"],
    }


def test_the_old_audit_log_says_whose_access_changed_and_who_made_each_token(opened):
    owner = opened.signed_in("owner")
    about = " ".join(owner.rows("/audit/?about=Example-Viewer"))
    assert "example-viewer is viewer of label example-label" in about
    assert "Labels: example-label" in about
    assert "example-reviewer" not in about
    tokens = owner.rows("/tokens/")
    assert len(tokens) > 2
    assert [row for row in tokens if "Not known" in row] == []
