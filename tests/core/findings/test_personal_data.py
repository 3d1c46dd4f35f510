"""The numbers are published samples, or made up to pass or fail their checks."""

import pytest

from memory.core.findings import personal_data


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("card 4242424242424242.", "card"),
        ("Visa 4111-1111-1111-1111, expires soon", "card"),
        ("Visa 4111.1111.1111.1111.", "card"),
        ("5555 5555 5555 4444 123", "card"),
        ("since 2024 4111 1111 1111 1111", "card"),
        ("4111\u00a01111\u00a01111\u00a01111", "card"),
        ("_4111111111111111_", "card"),
        ("iban de89 3704 0044 0532 0130 00", "IBAN"),
        ("Amex: 3782 822463 10005", "card"),
        ("IBAN DE89 3704 0044 0532 0130 00", "IBAN"),
        ("GB82WEST12345698765432", "IBAN"),
        ("BE68 5390 0754 7034 EUR", "IBAN"),
        ("Routing number 011000015", "routing"),
        ("078-05-1120", "US social"),
        ("SSN: 078051120", "US social"),
        ("SSN: 078.05.1120", "US social"),
        ("SIN 046 454 286", "Canadian"),
        ("SIN 046.454.286", "Canadian"),
        ("AB 12 34 56 C", "UK"),
        ("DNI 12345678Z", "Spanish"),
        ("DNI 12.345.678-Z", "Spanish"),
        ("NIE X1234567L", "Spanish"),
        ("2 55 08 14 168 025 38", "French"),
        ("CPF 529.982.247-25", "Brazilian"),
        ("身份证11010519491231002X", "Chinese"),
        ("Aadhaar 2341 2341 2346", "Aadhaar"),
        ("Aadhaar 2341.2341.2346", "Aadhaar"),
    ],
)
def test_a_number_is_known_by_its_form_and_its_check(line, kind):
    assert kind in personal_data.number_in(f"- {line}")[0]


@pytest.mark.parametrize(
    "line",
    [
        "4242 4242 4242 4241",
        "DE89 3704 0044 0532 0130 01",
        "12345678A",
        "order_4111111111111111",
        "529.982.247-26",
        "order 011000015",
        "at 1703548800000 or 20261226093000",
        "0.4242424242424242",
        "between 4111.1111 1111.1111",
        "build 4111.1111.1111.1112",
        "123e4567-4242-4242-4242-424242424242",
        "from 2026-03-14 to 2026-04-01, ports 8000 8001 8002 8003",
    ],
)
def test_other_numbers_are_left_alone(line):
    assert personal_data.number_in(f"- {line}") is None


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("ann.b+x@mail.example.org", 1),
        ("+44 20 7946 0958", 1),
        ("(202) 555-0143", 1),
        ("Phone: 020 7946 0958", 1),
        ("git@example.com:team/repo.git and react@18.2.0", 0),
        ("2026-03-14 10:30 +0100, version 1.202.555", 0),
    ],
)
def test_contact_details_count_only_when_they_are_new(line, count):
    assert len(personal_data.contacts_added("", f"- {line}\n")) == count
    assert personal_data.contacts_added(f"- {line}\n", f"- Reworded: {line}\n") == []


def test_the_number_is_given_as_the_line_has_it_so_that_a_purge_finds_it():
    card = "4111\u20111111\u20111111\u20111111"
    assert personal_data.number_in(f"- In 2024, __{card}__")[1] == card
