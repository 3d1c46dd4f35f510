"""Made-up memories. No two share a line, so that no cache can stand in for the work."""

import random

SECTIONS = ("User Preferences", "Current Project", "Key Facts")
_THINGS = (
    "billing service", "mobile app", "staging cluster", "design review", "nightly build", "support queue",
    "search index", "release branch", "data warehouse", "onboarding guide", "payment page", "status board",
)  # fmt: skip
_SHAPES = (
    "- The {a} depends on the {b}, see ticket {n}",
    "- Ask before changing the {a} (ticket {n})",
    "- Owner of case {n}: the {a} team",
    "- Prefers short updates about the {a}, as in note {n}",
    "- Moved the {a} to the {b} in sprint {n}",
    "- Never restart the {a} during job {n}",
)


def fact(chance):
    a, b = chance.sample(_THINGS, 2)
    return chance.choice(_SHAPES).format(a=a, b=b, n=chance.randrange(10**7))


def memory(seed, size=2_000):
    chance, blocks = random.Random(seed), []
    for title in SECTIONS:
        lines, length = [f"## {title}"], 0
        while length < size / len(SECTIONS) - 40:
            lines.append(fact(chance))
            length += len(lines[-1]) + 1
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def revisions(text):
    """An endless run of texts, each with one line other than in the last."""
    chance, lines = random.Random(text), text.split("\n")
    facts = [index for index, line in enumerate(lines) if line.startswith("- ")]
    while True:
        lines[chance.choice(facts)] = fact(chance)
        yield "\n".join(lines)
