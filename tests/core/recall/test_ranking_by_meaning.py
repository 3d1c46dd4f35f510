"""How the real model changes what a message matches, and which scripts a model is asked about."""

import pytest

from memory.core.prompt import fitting
from memory.core.recall import embedder
from memory.core.recall.cue import Cue
from memory.core.recall.ranking import FAINT, Ranking, index_of
from memory.core.recall.scripts import KnownScripts
from tests import toy_model

ENGLISH = [
    "Owns a golden retriever",
    "The invoice is due in March",
    "Works as a nurse in Porto",
    "Deploys happen on Thursdays",
    "Allergic to peanuts",
    "Plays the cello",
]
RUSSIAN = [
    "Встречи проходят по средам",
    "У пользователя аллергия на арахис",
    "Сервер перезагружается ночью",
    "Любит зелёный чай",
    "Счёт оплачен в марте",
]


def memory_of(lines):
    return "".join(f"- {line}\n" for line in lines)


def found(lines, message):
    return [lines[place] for place in Ranking(index_of(memory_of(lines)), Cue(message)).matches]


@pytest.mark.parametrize("message", ["xqzjv blorf", "yes, do that", "thanks!", "and then?"])
def test_nonsense_and_small_talk_match_nothing(model, counter, message):
    assert found(ENGLISH, message) == []
    assert fitting.found(memory_of(ENGLISH), 2000, counter, Cue(message)).text == ""


def test_a_faintly_close_fact_fills_the_room_but_is_no_match(model):
    ranking = Ranking(index_of(memory_of(ENGLISH)), Cue("What breed is my dog?"))
    assert ranking.best_first()[0] == 0
    assert ranking.strength(0) > 0.5
    assert 1 in ranking.best_first()
    assert ranking.strength(1) == 0
    assert ranking.reason(1) == FAINT


@pytest.mark.parametrize("day", ["June 9", "9 June 2026", "6月9日"])
def test_a_named_day_comes_before_days_that_are_closer_in_meaning(model, day):
    lines = [f"2026-06-{number:02}: the team had a meeting about what happened" for number in range(10, 30)]
    lines.insert(5, "2026-06-09: bought paint")
    assert found(lines, f"What happened in the team meeting on {day}?")[0] == "2026-06-09: bought paint"


def test_a_number_in_a_long_message_brings_its_fact_first(model):
    lines = [*ENGLISH, "OPS-4417: waiting for Bob"]
    message = "My golden retriever ate peanuts and I am allergic, so I am at the vet. Also, look at ops4417."
    assert found(lines, message)[0] == "OPS-4417: waiting for Bob"


def test_the_english_model_is_not_asked_about_russian(model):
    assert found(RUSSIAN, "Какая завтра погода?") == []
    assert found(RUSSIAN, "Когда встреча?") == ["Встречи проходят по средам"]
    assert found([*RUSSIAN, *ENGLISH], "Какая завтра погода?") == []


def test_russian_lines_are_close_to_nothing_and_english_ones_beside_them_are_found(model):
    lines = [*RUSSIAN, *ENGLISH]
    embedded = embedder.embedded(lines)
    assert not any(embedded.to_fact(0))
    assert not any(embedded.to_message("What about Russia?")[: len(RUSSIAN)])
    assert found(lines, "What breed is my dog?")[0] == "Owns a golden retriever"


def test_a_model_whose_tokenizer_has_russian_words_is_asked(tmp_path, monkeypatch):
    more_words = tuple(f"слово{number}" for number in range(500))
    folder = toy_model.write(tmp_path / "model", [("чай", "напиток"), ("сервер",), more_words])
    monkeypatch.setenv("WUNDERLAND_MODEL", str(folder))
    assert found(["Сервер упал", "Любит чай"], "Какой напиток?") == ["Любит чай"]


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("Café in Zürich 🎉", "Café in Zürich 🎉"),
        ("Meets Иван on Fridays", "Meets on Fridays"),
        ("Перезапустить Docker завтра", ""),
        ("会議は火曜日です", ""),
    ],
)
def test_only_the_part_of_a_text_in_known_scripts_is_embedded(text, known):
    scripts = KnownScripts(lambda: "english words and the letters а б в")
    assert scripts.known_part(text).split() == known.split()
