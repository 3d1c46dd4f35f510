"""A fact keeps its parent through a merge. Every case is tried with the sides both ways round."""

from itertools import permutations

import pytest

from memory.core.merge.diff import diff
from memory.core.merge.three_way import merge, merged_text
from tests.core.merge.texts import text
from tests.support import facts


def both_ways(base, one, other):
    return [merge(text(base), text(mine), text(theirs)) for mine, theirs in ((one, other), (other, one))]


@pytest.mark.parametrize(
    ("base", "one", "other", "expected"),
    [
        pytest.param(
            "- Bob|  - likes tea|- Alice|  - likes coffee",
            "- Bob|  - likes tea|- Alice|  - likes coffee|  - allergic to nuts",
            "- Bob|  - likes tea",
            ["Bob", "Bob > likes tea", "Alice", "Alice > allergic to nuts"],
            id="an addition under a removed item",
        ),
        pytest.param(
            "## Client Acme|- Pays monthly",
            "## Client Acme|- Pays monthly|- Gets a discount",
            "## Client Globex|- Signed in May",
            ["Client Acme > Gets a discount", "Client Globex > Signed in May"],
            id="an addition to a replaced section",
        ),
        pytest.param(
            "- Bob|  - likes tea",
            "- Bob|  - likes tea|  - allergic to nuts",
            "- Bob's wife",
            ["Bob", "Bob > allergic to nuts", "Bob's wife"],
            id="an addition under an item whose name another has taken up",
        ),
        pytest.param(
            "## Todo|- Book flights|## Done|- Renew the passport",
            "## Todo|## Done|- Renew the passport|- Book flights",
            "## Todo|- Pay the tax bill|## Done|- Renew the passport",
            ["Todo > Pay the tax bill", "Done > Renew the passport"],
            id="a move against a replacement",
        ),
        pytest.param(
            "## Never|- Push to main|## Always|- Run the tests",
            "## Never|- Push to main|- Skip review|## Always|- Run the tests",
            "## Always|- Run the tests|## Forbidden|- Push to main",
            ["Always > Run the tests", "Forbidden > Push to main", "Forbidden > Skip review"],
            id="an addition to a section that is moved and renamed",
        ),
        pytest.param(
            "Always:|- run tests||Never:|- force push",
            "Always:|- run tests",
            "Always:|- run tests||Never:|- force push|- drop tables",
            ["Always:", "Always: > run tests", "Never:", "Never: > drop tables"],
            id="an addition under a removed label",
        ),
        pytest.param(
            "**Al**|- tea||**Bob**|- tea",
            "**Bob**|- tea||**Al**|- tea",
            "**Al**|- tea||**Bob**|- tea|- nuts",
            ["**Al**", "**Al** > tea", "**Bob**", "**Bob** > tea", "**Bob** > nuts"],
            id="an addition under labels that are reordered",
        ),
        pytest.param(
            "**Al**|- tea",
            "**Al**|- tea||**Bob**|- cake",
            "**Al**|- tea|- nuts",
            ["**Al**", "**Al** > tea", "**Al** > nuts", "**Bob**", "**Bob** > cake"],
            id="an addition where the other side starts a label",
        ),
        pytest.param(
            "- be brief",
            "- be brief||Never:|- force push",
            "- be brief|- run tests",
            ["be brief", "run tests", "Never:", "Never: > force push"],
            id="an addition that is under no label",
        ),
        pytest.param(
            "```|dev:|  port: 1|prod:|  port: 2|```",
            "```|prod:|    port: 2|dev:|    port: 1|```",
            "```|dev:|  port: 1|prod:|  port: 2|  debug: no|```",
            [
                *("```", "``` > ```", "``` > dev:", "``` > dev: > port: 1"),
                *("``` > prod:", "``` > prod: > port: 2", "``` > prod: > debug: no"),
            ],
            id="an addition to code that is reordered and indented further",
        ),
    ],
)
def test_a_line_stays_under_its_own_parent(base, one, other, expected):
    for result in both_ways(base, one, other):
        assert facts(result.text({})) == set(expected)


@pytest.mark.parametrize(
    ("base", "one", "other"),
    [
        pytest.param(
            "## Invoice 17|- Status: unpaid|## Invoice 18|- Status: unpaid",
            "## Invoice 17|- Status: paid|## Invoice 18|- Status: unpaid",
            "## Invoice 18|- Status: unpaid|## Invoice 19|- Status: unpaid",
            id="paying an invoice that is dropped",
        ),
        pytest.param(
            "## Invoice 17|- Status: unpaid",
            "## Invoice 17|- Status: paid",
            "## Invoice 19|- Status: unpaid",
            id="paying an invoice whose place another takes",
        ),
        pytest.param(
            "## A|- x one|## B|- y|## C|- z",
            "## A|## B|- y|- x one|## C|- z",
            "## A|## B|- y|## C|- z|- x one",
            id="moves to two parents",
        ),
        pytest.param(
            "```yaml|staging:|  port: 1|prod:|  port: 2|```",
            "```yaml|staging:|  port: 1|```",
            "```yaml|staging:|  port: 1|prod:|  port: 2|  debug: false|```",
            id="an addition under a removed line of code",
        ),
        pytest.param(
            "## Todo|- [ ] Call the bank|## Done|- [x] Pay rent",
            "## Todo|## Done|- [x] Pay rent|- [x] Call the bank",
            "## Todo|- [ ] Call the bank|  - ask about fees|## Done|- [x] Pay rent",
            id="an addition under a task that is moved and ticked",
        ),
        pytest.param(
            "- [ ] Call the bank|- [ ] Pay rent",
            "- [ ] Pay rent|- [x] Call the bank (on Monday)",
            "- [ ] Call the bank|  - ask about fees|- [ ] Pay rent",
            id="an addition under a task that is ticked and sent to the end",
        ),
    ],
)
def test_a_change_whose_parent_is_in_doubt_is_a_conflict(base, one, other):
    for result in both_ways(base, one, other):
        assert result.clashes


def test_a_moved_line_is_where_it_was_moved_however_the_sections_are_ordered():
    sections = {"Home": ["water plants"], "Work": ["send report", "book room"], "Trip": ["pack bags"]}

    def written(sections, order=("Home", "Work", "Trip")):
        return text(line for name in order for line in (f"## {name}", *(f"- {x}" for x in sections[name])))

    for origin, target in permutations(sections, 2):
        moved = sections | {origin: sections[origin][1:], target: [*sections[target], sections[origin][0]]}
        for order in permutations(sections):
            sides = written(moved), written(sections, order)
            assert merged_text(written(sections), *sides) == written(moved, order)
            assert merged_text(written(sections), *reversed(sides)) == written(moved, order)


@pytest.mark.parametrize(
    ("base", "restyled", "edited", "expected"),
    [
        ("- tea|- port 80", "* tea|* port 80", "- tea|- port 81", "* tea|* port 81"),
        ("- tea|- port 80", "* tea|* port 80", "- tea", "* tea"),
        ("1. tea|1. port 80", "1. tea|2. port 80", "1. tea|1. port 81", "1. tea|2. port 81"),
        ("1. tea|1. port 80", "1. tea|2. port 80", "1. tea", "1. tea"),
        ("- tea |- port 80 ", "- tea|- port 80", "- tea |- port 81 ", "- tea|- port 81"),
        ("- tea |- port 80 ", "- tea|- port 80", "- tea ", "- tea"),
    ],
)
def test_style_and_wording_change_independently(base, restyled, edited, expected):
    for result in both_ways(base, restyled, edited):
        assert result.text({}) == text(expected)


def test_both_may_delete_a_line_while_one_adds_another_there():
    for result in both_ways("- tea|- old plan|- cake", "- tea|- cake", "- tea|- buy milk|- cake"):
        assert result.text({}) == text("- tea|- buy milk|- cake")


@pytest.mark.parametrize("now", ["**Al**|- tea", "**Al**|- tea||**Bob**|- cake||**Cy**|- figs"])
def test_a_line_is_put_back_under_its_own_label(now):
    changes = diff(text("**Al**|- tea||**Bob**|- cake|- nuts"), text(now))
    assert facts(changes.without({"old-6"})) == facts(text(now)) | {"**Bob**", "**Bob** > nuts"}


def table(*rows):
    header, *body = (f"| {' | '.join(row.split())} |" for row in rows)
    return [header, "|---" * len(rows[0].split()) + "|", *body]


@pytest.mark.parametrize(
    "rows",
    [
        ("To From", "Bob Ann"),
        ("From Via To", "Ann Eve Bob"),
        ("From To Date", "Ann Bob May"),
        ("To", "Bob"),
        ("Payee From", "Bob Ann"),
    ],
)
def test_a_row_added_while_the_columns_shift_is_a_conflict(rows):
    for result in both_ways(table("From To", "Ann Bob"), table(*rows), table("From To", "Ann Bob", "Cy Di")):
        assert result.clashes


def test_a_row_follows_a_column_that_is_only_renamed():
    rows = "Ann Bob", "Eve Flo"
    sides = table("From Payee", *rows), table("From To", *rows, "Cy Di")
    for result in both_ways(table("From To", *rows), *sides):
        assert result.text({}) == text(table("From Payee", *rows, "Cy Di"))
