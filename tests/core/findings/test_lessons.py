"""All sentences here are made up."""

import pytest

from memory.core.findings.lessons import Statement, matches, statements_in

SAME = [
    ("Run `make seed` before the integration tests", "Integration tests need make seed first"),
    ("Run `make seed` before the integration tests", "The integration tests fail unless you run make seed"),
    ("The tests fail without Redis running", "Redis must be running for the tests"),
    ("Don't use npm; use pnpm", "Use pnpm, never npm"),
    ("Never push to main", "Do not push directly to main"),
    ("The API runs on port 8080", "The API's port is 8080"),
    ("The full build takes nine minutes", "The full build takes 9 minutes"),
    ("Vor den Tests die Datenbank starten", "Die Datenbank muss vor den Tests laufen"),
]
DIFFERENT = [
    ("Never push to main", "It is fine to push to main"),
    ("Use pnpm, not npm", "Use npm, not pnpm"),
    ("Install packages with npm", "Install packages with pnpm"),
    ("The API runs on port 8080", "Locally, the API runs on port 9090"),
    ("The full build takes nine minutes", "On CI, the full build takes four minutes"),
    ("The full build takes twenty minutes", "On CI, the full build takes 4 minutes"),
    ("The cart page is cached for five minutes", "The search page is cached for five minutes"),
    ("The cart tests need the fixtures", "The gift card tests need the fixtures"),
    ("Run the tests with pytest", "Run tests before pushing"),
]


@pytest.mark.parametrize("pair", SAME)
def test_one_lesson_in_other_words_matches_with_no_model(pair):
    assert matches([Statement.of(text) for text in pair]) == {0: {1}, 1: {0}}


@pytest.mark.parametrize("pair", DIFFERENT)
def test_opposites_and_other_values_do_not_match(pair):
    assert matches([Statement.of(text) for text in pair]) == {}


def test_a_statement_is_a_whole_item_or_paragraph_with_its_label():
    text = (
        "---\nname: seed data\n---\n# Testing notes\n- [Seed data](seed.md) — run make seed\n\n"
        "The tests need\nseed data.\nThey run slowly.\n\nNever:\n- push to main\n\n"
        "```\nmake seed\n```\n- Staging password: tulip-88-garden\n"
    )
    assert [(each.lines, each.text) for each in statements_in(text)] == [
        ((6, 7), "The tests need seed data."),
        ((8,), "They run slowly."),
        ((11,), "Never: push to main"),
    ]
