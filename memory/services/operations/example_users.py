"""An example of an agent with many users and a shared memory. Everything in it is made up."""

from memory.services.operations.example_agents import Example

SHARED_NAME = "example-policies"
SHARED_TEXT = """\
- Refunds are possible for 30 days <!-- pinned -->
- Shipping is free from 50 euros
"""
AGENT = Example(
    "example-shop",
    {
        "displayName": "Shop support (example)",
        "bio": "Serves many customers. Each has a memory of their own, and all get the shop's policies.",
        "workingMemoryTemplate": "## Preferences\n\n## Orders\n",
        "workingMemoryShared": [SHARED_NAME],
    },
    ("- Ask for the order number before anything else\n",),
)
# What the agent saves for each user: the section, and the line. The card is a published test number.
USERS = {
    "customer-1@example.com": (
        ("Preferences", "- Wants answers in Portuguese"),
        ("Orders", "- Order 1041 came late"),
    ),
    "customer-2@example.com": (("Orders", "- Returned the blue kettle from order 1187"),),
    "customer-3@example.com": (("Orders", "- Pays with card 4242 4242 4242 4242"),),
    "customer-4@example.com": (("Preferences", "- Prefers pick-up points to home delivery"),),
}
