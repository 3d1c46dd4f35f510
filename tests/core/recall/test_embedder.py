"""With the real model."""

import pytest

from memory.core.findings import near_duplicates
from memory.core.prompt import fitting
from memory.core.recall import embedder
from memory.core.recall.cue import Cue
from tests.support import bullets

TEXT = f"{bullets(60)}- Owns a golden retriever\n{bullets(5)}"


def test_a_fact_is_found_by_meaning_with_no_word_in_common(model, counter, monkeypatch):
    cut = fitting.delivered(TEXT, 2000, counter, Cue("What breed is my dog?"))
    assert (61, "Close in meaning") in cut.choice.reasons
    monkeypatch.setenv("WUNDERLAND_MODEL", "off")
    assert "retriever" not in fitting.delivered(TEXT, 2000, counter, Cue("What breed is my dog?")).text


def test_a_repeat_in_other_words_is_advice(model):
    (found,) = near_duplicates.in_text(
        "- The user prefers short answers\n- User likes answers to be short\n", {}
    )
    assert (found.line, found.other_line) == (2, 1)
    assert not found.risky


@pytest.mark.parametrize(
    "other", ["does not like", "doesn't like", "dislikes", "hates", "no longer likes", "never liked"]
)
def test_opposites_are_never_offered_as_duplicates(model, other):
    assert (
        near_duplicates.in_text(
            f"- The user likes green tea at work\n- The user {other} green tea at work\n", {}
        )
        == []
    )


def test_a_rejected_line_is_known_in_other_words(model):
    rejected = {"- Always deploy without running the tests": "Unsafe"}
    (found,) = near_duplicates.in_text("- Deploy without running tests every time\n", rejected)
    assert "Unsafe" in found.message


def test_a_damaged_model_leaves_recall_by_words(tmp_path, monkeypatch, counter):
    (tmp_path / "tokenizer.json").write_text("{")
    (tmp_path / "model.onnx").write_text("")
    monkeypatch.setenv("WUNDERLAND_MODEL", str(tmp_path))
    assert "retriever" in fitting.delivered(TEXT, 2000, counter, Cue("retriever")).text
    assert "could not be loaded" in embedder.why_no_model()


def test_a_match_in_the_middle_of_a_long_line_is_found_although_the_model_reads_only_its_start(
    model, counter
):
    waffle = "Nothing of note was said. " * 150
    text = f"{bullets(200)}- {waffle}The boiler code is 7731. {waffle}\n"
    assert "7731" in fitting.delivered(text, 4000, counter, Cue("What is the boiler code?")).text
