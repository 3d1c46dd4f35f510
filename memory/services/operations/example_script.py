"""A scripted conversation for the example agents. No model takes part, but the tools are the real ones."""

from dataclasses import dataclass, field
from typing import Any

STORED = "the id of the item that the script stored first"  # a placeholder, filled in when it is played
SCRIPT_TAG = "demo-day"
RECALL = "build_prompt"  # in place of a tool: the words are the query of a prompt


@dataclass(frozen=True)
class Turn:
    speaker: str
    words: str
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


SCRIPT = (
    Turn("User", "Good morning. Where were we?", "read_working_memory"),
    Turn(
        "User",
        "The demo is on Friday at 10.",
        "store_item",
        {
            "content": "The demo is on Friday at 10",
            "buffer_type": "verbal",
            "priority": "high",
            "tags": [SCRIPT_TAG],
        },
    ),
    Turn(
        "User",
        "And the dry run is on Thursday at 10.",
        "store_item",
        {"content": "The dry run is on Thursday at 10", "buffer_type": "verbal", "tags": [SCRIPT_TAG]},
    ),
    Turn("Agent", "Those two are easy to mix up.", "find_interference"),
    Turn("User", "Remind me, when is the demo?", "rehearse_item", {"item_id": STORED}),
    Turn(
        "Agent",
        "Friday at 10. It keeps coming up, so I will write it down.",
        "consolidate_item",
        {"item_id": STORED},
    ),
    Turn(
        "User",
        "By the way, always give me times in 24-hour form.",
        "edit_working_memory",
        {"append": "- Wants times in 24-hour form", "section": "User Preferences"},
    ),
    Turn("Agent", "Noted. A turn passes, and the buffer fades.", "tick_buffer"),
    Turn("User", "Which service must be deployed last?", RECALL),
)
