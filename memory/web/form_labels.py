"""The titles of our forms and the labels of their fields, so that an error page can show a form again.

A request includes neither. `tests/web/test_every_form.py` checks both tables against the pages.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class FormPurpose:
    title: str
    final_button: str = ""  # the button's label, if the action cannot be undone


# The fields that a person types into. Any other is sent again as it was, and not shown.
LABELS = {
    "about": "When to read it",
    "agent": "Agent",
    "agent_id": "Id",
    "content": "Memory",
    "edited": "The proposed memory",
    "groups": "Groups",
    "item_content": "New item",
    "label": "Label",
    "labels": "Labels",
    "limit": "Limit, in tokens",
    "name": "Name",
    "note": "Note for the history",
    "original": "Agent to copy",
    "phrase": "The text",
    "reason": "Reason",
    "replacement": "Replacement",
    "reply": "Reply",
    "tags": "Tags",
    "template": "Template",
    "text": "Comment",
    "ticks": "Ticks",
    "under": "The folder with its projects",
    "username": "The teammate’s name",
    "wording": "The rule",
}

# The key is a route's name. If a form has several actions, the name of the action's button follows it.
_PURPOSES: dict[str, str | FormPurpose] = {
    "add": "Add the chosen agents",
    "agent": "Save the memory",
    "approve": "Approve a proposal",
    "attach": "Attach a shared memory to the selected agents",
    "buffer-automatic": "Set automatic consolidation",
    "buffer-consolidate": "Add a buffer item to the memory",
    "buffer-rehearse": "Rehearse a buffer item",
    "buffer-remove": "Remove a buffer item",
    "buffer-store": "Store an item in the buffer",
    "comment": "Post your comments",
    "comment resolve": "Post your comments, and resolve a thread",
    "conflict": "Resolve a sync’s conflict",
    "connect": "Create a token",
    "connect secret": "Show a client’s set-up",
    "correct": "Preview a correction",
    "correct apply": "Replace a text in the chosen memories",
    "create": "Create an agent",
    "default-policy": "Set the policy of new agents",
    "delete": FormPurpose("Delete the agent with this id", final_button="Delete it for good"),
    "detach": "Detach a shared memory",
    "dismiss": "Dismiss a finding",
    "fix": "Fix a finding",
    "grant": "Give a role",
    "inbox-sign-off": "Sign off the selected changes",
    "limit": "Save the memory’s limit",
    "machine-join": "Join two machines’ memories",
    "machine-send-again": "Let a machine send a deleted agent again",
    "machines": "Add a machine",
    "move-pins": "Move the pinned lines",
    "people": "Invite a teammate",
    "people-active": "Deactivate or reactivate a person",
    "people-groups": "Set a person’s groups",
    "merge": "Merge an orphaned memory",
    "pin": "Pin or unpin a line",
    "policies": "Set the policy of the selected agents",
    "promote": "Make a patch that adds a rule",
    "proposal-comment": "Post your comments on a proposal",
    "proposal-revise": "Revise your proposal",
    "proposal-withdraw": "Withdraw your proposal",
    "purge": FormPurpose(
        "Purge this text from every memory and all history", final_button="Purge it for good"
    ),
    "purge finish": "Finish a purge",
    "purge preview": "Show where a text is, before purging it",
    "reject": "Reject a proposal",
    "remedy": "Change the agent’s config",
    "renamed": "Give this agent’s history, policy, tokens and roles to the agent with this id",
    "retire": "Retire the ticked copies of a rule",
    "revert": "Revert a version",
    "shared-create": "Create a shared memory",
    "sign-off": "Revert any ticked changes, and sign off the rest",
    "sign-off revert_all": "Revert every change",
    "stewardship": "Save the policy, owner and labels",
    "template": "Save the template",
    "template default": "Use the default template",
    "template-complete": "Add the template’s missing sections",
    "template-reset": "Reset the memory to its template",
    "tidy": "Propose a tidy-up",
    "tidy-cancel": "Cancel the model’s tidy-up",
    "tidy-start": "Send the memory to the model for a tidy-up",
    "tokens": "Create a token",
    "topic-create": "Create a topic file",
    "user-erase": FormPurpose("Erase all that is held about a user", final_button="Erase it for good"),
    "weekly-tidying": "Choose the labels that are tidied each week",
}


def purpose(route: str, fields: Sequence[str]) -> FormPurpose | None:
    """A button's field comes after the others, so the last one that has an entry decides."""
    keys = [*(f"{route} {name}" for name in reversed(fields)), route]
    found = next((_PURPOSES[key] for key in keys if key in _PURPOSES), None)
    return FormPurpose(found) if isinstance(found, str) else found
