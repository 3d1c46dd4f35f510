"""What happens to the made-up example data, through the services of commit d64e0fd. make.py runs it."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from django.contrib.auth.models import Group
from django.db import connection
from django.test import Client

import memory
from memory.core import files
from memory.core.errors import InvalidInput
from memory.core.text import version_of
from memory.models import Policy, Role, Source, User
from memory.services import (
    agents,
    calling,
    comments,
    corrections,
    history,
    people,
    proposals,
    purging,
    review,
    roles,
    signin,
    stewardship,
    tokens,
    writing,
)
from memory.services.access import Actor, as_itself

ROOT = Path(os.environ["WUNDERLAND_AGENTS_DIR"])
PASSWORD = "made-up password for examples"
TITLE = "# Made-up example data\n"
OWNER, EDITOR, REVIEWER, VIEWER = "owner", "example-editor", "example-reviewer", "example-viewer"


def command(*arguments, stdin=""):
    manage = Path(memory.__file__).parent.parent / "manage.py"
    subprocess.run([sys.executable, manage, *arguments], input=stdin.encode(), check=True)


def person(name):
    return Actor.person(User.objects.get(username=name), Source.BROWSER)


def opened(agent, by=OWNER):
    return agents.open_agent(agent, person(by))


def create(agent, text, policy=Policy.OPEN, **options):
    stewardship.set_policy(agents.create(agent, person(OWNER), text=TITLE + text, **options), policy)


def edit(agent, by, old, new, note=""):
    found = opened(agent, by)
    assert found.snapshot.text.count(old) == 1, old
    return writing.save(found, found.snapshot.text.replace(old, new), note=note)


def edit_outside(agent, addition):
    with (ROOT / agent / "working-memory.md").open("ab") as file:
        file.write(addition.encode())
    opened(agent)


def call(agent, name, *, token=None, session="default", **arguments):
    found = (
        agents.open_agent(agent, tokens.authenticate(f"Bearer {token}"))
        if token
        else as_itself(opened(agent))
    )
    return calling.call_tool(found, session, calling.Way.of(found.actor), {"name": name, "input": arguments})


def propose(agent, line, **options):
    return call(agent, "edit_working_memory", append=line, **options)["proposal_id"]


def decide(action, agent, number, **options):
    found = opened(agent, REVIEWER)
    action(found, number, version_of(proposals.find(found, number).content), **options)


def accounts():
    owner = Actor.person(signin.owner(), Source.BROWSER)
    for name, role in {
        EDITOR: Role.EDITOR,
        REVIEWER: None,
        VIEWER: None,
        "example-leaver": Role.EDITOR,
    }.items():
        link = people.invite(owner, name, role)
        form = {"new_password1": PASSWORD, "new_password2": PASSWORD}
        assert Client(headers={"host": "localhost"}).post(f"/join/?token={link}", form).status_code == 302
    roles.set_groups(owner, person(REVIEWER).user.pk, ["example-reviewers"])
    roles.grant(owner, Group.objects.get(), Role.REVIEWER)
    roles.set_active(owner, person("example-leaver").user.pk, False)
    for _ in range(5):
        with suppress(InvalidInput):
            people.check_password("example-guesser", "wrong", "192.0.2.1")
    return {
        "invitation": people.invite(owner, "example-invited", Role.VIEWER),
        "owner": signin.single_use_token(),
    }


def lines_by_many_writers():
    agent = "example-notes"
    alpha = "## Alpha\n- Status: on track\n- Needs a budget\n- Alpha tasks\n  - Write the plan\n"
    create(agent, f"\n{alpha}\n## Beta\n- Beta tasks\n", name="Example notes")
    edit(agent, EDITOR, "## Beta\n", "## Beta\n- Status: on track\n- Needs a budget\n", "Beta has started")
    call(
        agent, "edit_working_memory", old="  - Write the plan\n", new="  - Write the plan\n    - 草案を送る\n"
    )
    edit(agent, REVIEWER, "- Beta tasks\n", "- Beta tasks\n  - Write the plan\n  - Book a room\n")
    edit_outside(agent, "- Uses the old printer\n")
    text = opened(agent).snapshot.text.replace("- Needs a budget\n", "", 1)
    command(
        "write", agent, "--note", "Alpha has its budget", stdin=text.replace("- Uses the old printer\n", "")
    )
    edit(agent, EDITOR, "  - Book a room\n", "  - Cancel the room\n")
    history.restore(opened(agent, REVIEWER), history.numbered(opened(agent), 6))
    review.sign_off(opened(agent, REVIEWER), 8)
    stewardship.set_owner_and_labels(opened(agent), person(EDITOR).user, ["example-label"])
    roles.grant(person(OWNER), person(VIEWER).user, Role.VIEWER, label="example-label")
    thread = comments.start(opened(agent, EDITOR), "Which room?", line="  - Book a room")
    comments.reply(opened(agent, REVIEWER), thread.pk, "The small one.")
    comments.resolve(opened(agent, EDITOR), thread.pk)


def crlf_and_purges():
    agent = "example-crlf"
    (ROOT / agent).mkdir()
    edit_outside(agent, (TITLE + "- Любит чай\n- 会議は三時\n").replace("\n", "\r\n"))
    edit(agent, EDITOR, "三時\n", "三時\n- The door opens to example-door-4711\n- Parks at example-bay-12\n")
    purging.purge(person(OWNER), "example-door-4711")
    purging.allow_again(person(OWNER), purging.purge(person(OWNER), "example-bay-12").pk)
    roles.grant(person(OWNER), person(VIEWER).user, Role.EDITOR, agent=opened(agent).record)


def findings_and_pins():
    agent = "example-flagged"
    create(agent, "- Never deploy on Fridays\n- Likes tea\n- Likes tea\n")
    review.toggle_pin(opened(agent, REVIEWER), 2, opened(agent).snapshot.version)
    [duplicate] = review.findings(opened(agent))
    review.dismiss(opened(agent, REVIEWER), duplicate.key)
    stewardship.set_policy(opened(agent), Policy.REVIEW)
    edit_outside(agent, "- Added in a text editor\n")
    stewardship.set_policy(opened(agent), Policy.GUARDED)


def held_writes():
    agent = "example-held"
    create(agent, "- Answers briefly\n", Policy.REVIEW)
    token = tokens.create(opened(agent), name="example held")
    decide(proposals.approve, agent, propose(agent, "- Prefers metric units", token=token))
    decide(
        proposals.reject, agent, propose(agent, "- Skips the tests", token=token), reason="Tests always run."
    )
    propose(agent, "- Works mornings", token=token)
    pending = proposals.find(opened(agent), propose(agent, "- Γράφει ελληνικά", token=token))
    comments.start(opened(agent, EDITOR), "Is this still true?", proposal=pending)
    return {"held": token}


def sessions_and_tokens():
    agent = "example-connected"
    create(agent, "- First fact\n- Second fact, which is long enough to fall below a small budget's cut\n")
    made = {
        "active": tokens.create(opened(agent), name="example active", days=30),
        "read-only": tokens.create(opened(agent), name="example read-only", read_only=True),
        "revoked": tokens.create(opened(agent), name="example revoked"),
        "personal": tokens.create_personal(person(EDITOR), name="example personal"),
        "personal read-only": tokens.create_personal(person(VIEWER), name="example viewer", read_only=True),
        "personal revoked": tokens.create_personal(person(EDITOR), name="example personal revoked"),
    }
    tokens.revoke(person(OWNER), made["revoked"])
    tokens.revoke(person(EDITOR), made["personal revoked"])

    caller = {"token": made["active"], "session": "example-session"}
    call(agent, "read_working_memory", **caller)
    call(agent, "store_item", content="Fades at once", priority="background", **caller)
    call(
        agent,
        "store_item",
        content="三時に会議",
        buffer_type="verbal",
        priority="critical",
        tags=["today"],
        **caller,
    )
    call(
        agent,
        "store_item",
        content="Call back",
        buffer_type="verbal",
        priority="high",
        tags=["today"],
        **caller,
    )
    call(agent, "tick_buffer", **caller)
    with suppress(InvalidInput):
        call(agent, "edit_working_memory", old="Not there", new="", **caller)
    command("prompt", agent, "--session", "example-hook", "--budget", "500")
    edit(agent, EDITOR, "- First fact\n", "- First fact\n- Not seen by the agent\n")
    return made


def correct(phrase, replacement, *chosen, behind=0):
    records = [opened(agent).record for agent in chosen]
    seen = [(record.pk, record.head.number - behind) for record in records]
    return corrections.apply(person(EDITOR), phrase, replacement, seen)


def corrections_of_every_outcome():
    free, strict = "example-open", "example-strict"
    everywhere = free, strict, "example-frozen"
    for agent, policy in zip(everywhere, (Policy.OPEN, Policy.REVIEW, Policy.FROZEN), strict=True):
        create(agent, "- Meets on Monday\n- Sits in room 1\n- Drinks coffee\n- Starts at nine\n", policy)
    corrections.undo(person(EDITOR), correct("Monday", "Tuesday", *everywhere).pk)

    moved = correct("room 1", "room 2", free, strict)
    decide(proposals.approve, strict, moved.results.get(proposal__isnull=False).proposal_id)
    edit(free, REVIEWER, "room 2", "room 3")
    corrections.undo(person(EDITOR), moved.pk)

    correct("coffee", "water", free, strict, behind=1)
    correct("coffee", "water", free, behind=1)
    decide(proposals.approve, strict, proposals.of_agent(opened(strict)).first().pk)
    correct("nine", "ten", *everywhere)


def deleted_and_archived():
    create("example-deleted", "- Outlives its folder\n")
    shutil.rmtree(ROOT / "example-deleted")
    opened("example-deleted")
    create("example-archived", "- Is off the list\n")
    agents.set_archived(opened("example-archived"), True)


def approval_that_dies_after_its_rename():
    agent = "example-interrupted"
    create(agent, "- Before the crash\n", Policy.REVIEW)
    number = propose(agent, "- Approved as the process died")
    connection.close()
    if child := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        return
    publish = files.publish

    def publish_and_die(path):
        publish(path)
        os.kill(os.getpid(), signal.SIGKILL)

    files.publish = publish_and_die
    try:
        decide(proposals.approve, agent, number)
    finally:
        os._exit(1)


def tell():
    """Returns the credentials, of which the database keeps only hashes."""
    command("agents")  # creates the database
    links = accounts()
    lines_by_many_writers()
    crlf_and_purges()
    findings_and_pins()
    made = held_writes() | sessions_and_tokens()
    corrections_of_every_outcome()
    deleted_and_archived()
    stewardship.set_default_policy(person(OWNER), Policy.GUARDED)
    approval_that_dies_after_its_rename()  # last, or the next look at that agent would complete it
    return {"password": PASSWORD, "tokens": made, "links": links}
