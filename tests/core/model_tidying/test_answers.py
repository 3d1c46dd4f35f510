import json
import random
from collections import Counter
from datetime import date

import pytest

from memory.core.markdown.layout import ENTRIES
from memory.core.markdown.outline import outline
from memory.core.merge import operations
from memory.core.model_tidying import answers, questions, wording

WEDNESDAY = date(2026, 12, 30)
TEXT = """\
## Profile
- Name: Ada <!-- pinned -->

## Notes
- Works at Acme, on port 8001
- Mail: ada@acme.example
- Dentist tomorrow
- Password: tulip-88-garden
- Lives in Berlin
- Moved to Lisbon
- Away <!-- until 2099-01-01 -->
"""
DAYS = {7: WEDNESDAY, 9: date(2026, 1, 1), 10: WEDNESDAY}


def taken(given):
    return answers.checked(given, questions.lines_to_send(TEXT, DAYS, 4), 1)


@pytest.mark.parametrize(
    "given",
    [
        {"op": "merge", "lines": [5, 6], "text": "Works at Acme on port 8001, with mail ada@acme.example."},
        {"op": "replace", "lines": [9, 10], "text": "Lives in Lisbon"},
        {"op": "replace", "lines": [7], "text": "Dentist on 2026-12-31"},
        {"op": "retire", "lines": [9], "newer": 10},
        {"op": "move", "lines": [6]},
    ],
)
def test_a_sound_operation_is_taken(given):
    assert taken(given).lines == tuple(given["lines"])


@pytest.mark.parametrize(
    "given",
    [
        {"op": "replace", "lines": [5, 6], "text": "Works at Acme on port 9001"},
        {"op": "merge", "lines": [5, 6], "text": "Works at Acme, mail ada@acme.example"},
        {"op": "merge", "lines": [5, 9], "text": "Works at Acme on port 8001"},
        {"op": "replace", "lines": [7], "text": "2026-12-31"},
        {"op": "replace", "lines": [5, 6], "text": "Works at Acme on port -8001"},
        {"op": "replace", "lines": [5, 6], "text": "Works at Acme with bob"},
        {"op": "replace", "lines": [5, 6], "text": "Works at Acme in Lisbon"},
        {"op": "replace", "lines": [5, 6], "text": "Works at Port"},
        {"op": "replace", "lines": [5, 6], "text": "Mail: acme@ada.example"},
        {"op": "replace", "lines": [5, 6], "text": "Works not at Acme"},
        {"op": "replace", "lines": [5, 6], "text": "Works\nat Acme"},
        {"op": "replace", "lines": [5, 7], "text": "Works at Acme, dentist tomorrow"},
        {"op": "replace", "lines": [5, 8], "text": "Works at Acme, password ••••••••"},
        {"op": "replace", "lines": [5, 11], "text": "Away"},
        {"op": "replace", "lines": [7], "text": "Dentist on 2027-01-01"},
        {"op": "replace", "lines": [5], "text": "Works at Acme"},
        {"op": "retire", "lines": [10], "newer": 9},
        {"op": "retire", "lines": [9]},
        {"op": "retire", "lines": [2], "newer": 9},
        {"op": "move", "lines": [[6]]},
        {"op": "rewrite", "lines": [6]},
        "merge",
    ],
)
def test_an_operation_that_invents_loses_a_detail_or_names_a_forbidden_line_is_dropped(given):
    assert taken(given) is None


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("yesterday", ["2026-12-29"]),
        ("Tonight", ["2026-12-30"]),
        ("3 days ago", ["2026-12-27"]),
        ("next week", ["the week of 2027-01-04"]),
        ("next month", ["2027-01"]),
        ("last year", ["2025"]),
        ("next Friday", []),
        ("a few days ago", []),
        ("the day after tomorrow", []),
    ],
)
def test_a_relative_date_is_counted_from_the_day_on_which_it_was_written(said, meant):
    assert list(wording.written_out(f"Dentist {said}", WEDNESDAY).values()) == meant


def test_the_list_is_found_after_thoughts_and_inside_a_fence():
    answer = '<think>{"operations": [1]}?</think>Here:\n```json\n{\n "operations": [2]}\n```'
    assert answers.operations_in(answer) == [2]


@pytest.mark.parametrize("answer", ["", "Gladly!", '{"operations": [{"op": "mer', '{"operations": 3}'])
def test_an_answer_without_a_whole_list_has_no_operations(answer):
    assert answers.operations_in(answer) is None


def test_secrets_pins_code_and_tables_are_not_sent():
    text = TEXT + "\n```\nrm -rf cache\n```\n\n| Host | Login |\n|---|---|\n| db | hunter |\n"
    sent = questions.question(questions.lines_to_send(text, {}, None))
    assert [json.loads(line)["line"] for line in sent.splitlines()[:-2]] == [5, 6, 7, 8, 9, 10]
    assert "tulip" not in sent


def test_an_entry_is_sent_without_our_own_marks():
    lines = questions.lines_to_send(ENTRIES.outlined("Likes tea\n§\nVegan"), {}, None)
    assert [(line.number, line.text) for line in lines] == [(1, "Likes tea"), (3, "Vegan")]


def test_a_large_memory_goes_in_parts_that_keep_close_lines_together():
    filler = [f"- Ticket {number} concerns module{number} and file{number}" for number in range(400)]
    text = "\n".join(["- Her saxophone teacher is Noor", *filler, "- Her saxophone teacher is Imre"])
    parts = questions.in_parts(text, questions.lines_to_send(text, {}, None), lambda: None)
    numbers = [[line.number for line in part] for part in parts]
    assert len(parts) > 2
    assert sorted(number for part in numbers for number in part) == list(range(1, 403))
    assert any({1, 402} <= set(part) for part in numbers)
    assert max(sum(len(line.as_sent) for line in part) for part in parts) <= questions.PART_BYTES


NAMES = ["Ada", "Bob", "lisbon", "8001", "9001", "-5", "a@b.example", "b@a.example", "東京"]
HOSTILE = ["<!-- pinned -->", "<!--", "\n## Orders", "```", "••••••••", "Mallory", "666"]
SHAPES = ["- {}"] * 6 + ["  - {}", "{}", "## {}", "- {} <!-- pinned -->", "  {}", "- {} password: tulip-88"]


def _arbitrary_operation(rng, lines):
    numbers = [rng.randint(0, len(lines) + 1) for _ in range(rng.randint(1, 3))]
    words = [word for number in numbers if 0 < number <= len(lines) for word in lines[number - 1].split()[1:]]
    chosen = [word for word in words if rng.random() < 0.9] + rng.sample(
        NAMES + HOSTILE, rng.choice([0, 0, 1])
    )
    kind = rng.choice(["merge", "replace", "retire", "move"])
    return {"op": kind, "lines": numbers, "text": " ".join(chosen), "newer": rng.randint(0, len(lines))}


def test_no_model_can_touch_a_pin_invent_a_word_or_remove_a_line_without_a_row():
    applied = Counter()
    for seed in range(300):
        rng = random.Random(seed)
        facts = [rng.choice(SHAPES).format(f"fact{at} {' '.join(rng.sample(NAMES, 2))}") for at in range(14)]
        lines = ["## Profile", *facts]
        text = "\n".join(lines) + "\n"
        answer = json.dumps({"operations": [_arbitrary_operation(rng, lines) for _ in range(25)]})
        part = questions.lines_to_send(text, {}, 4)
        passed = filter(None, (answers.checked(each, part, 1) for each in answers.operations_in(answer)))
        rows = [row for row in operations.usable(text, passed) if rng.random() < 0.8]
        after = operations.applied(text, rows)
        applied.update(row.kind for row in rows)

        old, new = outline(text), outline(after)
        pins = [
            sorted(key for at, key in shape.fact_keys.items() if "pinned" in shape.lines[at])
            for shape in (old, new)
        ]
        assert pins[0] == pins[1], seed
        shown = {number for row in rows for number in operations.touched(text, row)}
        gone = {at + 1 for at, key in old.fact_keys.items() if key not in new.fact_keys.values()}
        assert gone <= shown, seed
        brought = {new.contents[at] for at in new.written} - set(old.contents)
        assert brought <= {row.text for row in rows}, seed
        for row in rows:
            sources = " ".join(lines[number - 1] for number in operations.touched(text, row))
            assert set(row.text.casefold().split()) <= set(sources.casefold().split()), seed
        assert after.count("tulip-88") == text.count("tulip-88"), seed
        assert "•" not in after, seed
    assert min(applied[kind] for kind in operations.OperationKind) > 20


@pytest.mark.parametrize(
    "text",
    [
        "- Database password:\n  - Xk92-plmQ7z!\n",
        "**Password for staging:**\n- Xk92-plmQ7z!\n",
        "## API keys\n- Billing\n  - Xk92-plmQ7z!\n",
        "## Credentials\n- Mail: Xk92-plmQ7z!\n",
        "- Away <!-- until 2020-01-31 -->\n  - In room Xk92\n",
    ],
)
def test_nothing_is_sent_from_under_a_title_for_credentials_or_an_expired_line(text):
    lines = questions.lines_to_send(f"{text}\n## Token budget\n- Likes tea\n", {}, None)
    assert "Xk92" not in questions.question(lines)
    assert lines[-1].text == "Likes tea"


def test_a_relative_date_with_a_turkish_capital_is_left_alone():
    assert wording.written_out("DENTİST THİS WEEK", WEDNESDAY) == {}
