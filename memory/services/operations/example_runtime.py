"""An example of another runtime's memory. Everything in it is made up."""

ID = "example-claude-code"
RUNTIME = "claude-code"
NAME = "Web shop (example)"
DESCRIPTION = "An index that has outgrown its 200 lines, and the topics that it links to."

_PARTS = (
    "cart",
    "search",
    "checkout",
    "invoice",
    "stock",
    "returns",
    "gift card",
    "newsletter",
    "review",
    "shipping",
)
_HABITS = (
    "tests need the fixtures loaded first",
    "page is cached for five minutes",
    "errors go to the on-call channel",
    "code keeps money in cents",
    "jobs run at night, in UTC",
    "API answers in pages of fifty",
    "texts are translated on Fridays",
    "tables are never changed by hand",
    "logs leave out addresses",
    "changes need a second reviewer",
    "flags are removed after two releases",
    "e-mails are sent from a queue",
    "forms work without JavaScript",
    "images are resized on upload",
    "reports count days from midnight in Lisbon",
    "imports are tried on staging first",
    "settings are read once, at start-up",
    "timeouts are ten seconds",
    "exports are kept for a week",
    "retries wait twice as long each time",
)
_INDEX = (
    "# Web shop\n\n"
    "- [Testing](testing.md): how to run one test, and what is slow\n"
    "- [Deploying](deploying.md): the order of the services\n"
    "- [Payments](payments.md): which provider does what\n\n"
    "## Learned along the way\n"
    + "".join(f"- The {part} {habit}\n" for part in _PARTS for habit in _HABITS)
    + "- Never run the seed script against production <!-- pinned -->\n"
)

_TESTING = """\
---
name: Testing
type: project
---

- One test: `make test ARGS="-k name"`
- The browser tests take four minutes
"""

_DEPLOYING = """\
---
name: Deploying
type: project
---

- The payment service goes last
- Never deploy on a Friday
"""

FILES = {"MEMORY.md": _INDEX, "testing.md": _TESTING, "deploying.md": _DEPLOYING}
# What the runtime then writes, which waits in the inbox.
LATER = {
    "deploying.md": _DEPLOYING.replace("Never deploy on a Friday", "Deploying on a Friday is fine"),
    "style.md": "- Prefers small commits with plain messages\n",
}
