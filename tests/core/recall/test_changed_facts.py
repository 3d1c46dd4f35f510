"""A write's answer quotes the lines that it may outdate, and an old fact never arrives without the newer."""

import json

import pytest

from memory import Agent
from memory.core.prompt.cut import budget_for
from tests import toy_model
from tests.doors import output
from tests.support import bullets, make_agent

EDIT = "edit_working_memory"
BERLIN = "- Lives in Berlin\n"
LISBON = "- Moved to Lisbon\n"
NOTE = "[“Moved to Lisbon” is newer than “Lives in Berlin”]\n"
MOVED = f"{BERLIN}{bullets(60)}{LISBON}{bullets(60, 'thing')}"


@pytest.fixture
def meaning(tmp_path, monkeypatch):
    """The two cities are close to each other, and to no message."""
    groups = (("berlin", "lisbon"), ("tea", "coffee"), ("fact", "thing"), ("live", "lives"))
    monkeypatch.setenv("WUNDERLAND_MODEL", str(toy_model.write(tmp_path / "model", groups)))


def ada(root, text, **options):
    make_agent(root, text=text, **options)
    return Agent.open("ada")


def quoted(answer):
    return [each["text"] for each in answer["related"]]


def test_the_answer_to_a_write_quotes_the_line_that_it_outdates_in_other_words(root, meaning):
    agent = ada(root, f"## Me\n- Likes tea\n{BERLIN}\n## Key Facts\n")
    answer = output(agent.call_tool, EDIT, append=LISBON, section="Key Facts")
    assert answer["related"] == [{"line": 3, "text": "- Lives in Berlin"}]
    assert "`old` and `new`" in answer["notes"][-1]
    output(agent.call_tool, EDIT, old=quoted(answer)[0], new="")
    assert "Berlin" not in agent.build_prompt().text


def test_with_no_model_it_quotes_the_lines_that_share_its_words(root):
    agent = ada(root, f"- The API runs on port 8080\n{bullets(30)}")
    answer = output(agent.call_tool, EDIT, append="- The API runs on port 9090")
    assert quoted(answer) == ["- The API runs on port 8080"]


def test_a_line_on_a_new_subject_has_nothing_related(root, meaning):
    answer = output(ada(root, BERLIN).call_tool, EDIT, append="- Likes tea")
    assert answer["related"] == []
    assert answer["notes"] == []


def test_a_related_line_is_never_changed_for_the_writer(root, meaning):
    path = make_agent(root, text="- Likes tea\n")
    answer = output(Agent.open("ada").call_tool, EDIT, append="- Likes coffee")
    assert quoted(answer) == ["- Likes tea"]
    assert path.read_text() == "- Likes tea\n- Likes coffee\n"


def test_an_update_has_three_related_lines_for_each_added_one_and_ten_in_all(root):
    subjects = ["apples", "bridges", "comets", "dunes", "engines"]
    text = "".join(f"- {subject} {number}00\n" for subject in subjects for number in range(1, 5))
    agent = ada(root, text)
    output(agent.call_tool, "read_working_memory")
    one = output(agent.call_tool, "update_working_memory", content=f"{text}- apples\n")
    assert [line.split()[1] for line in quoted(one)] == ["apples"] * 3
    added = "".join(f"- {subject}\n" for subject in subjects[1:])
    several = output(agent.call_tool, "update_working_memory", content=f"{text}- apples\n{added}")
    assert len(several["related"]) == 10
    assert {line.split()[1] for line in quoted(several)} == set(subjects[1:])


def test_the_answer_to_a_write_to_a_long_memory_is_short_and_true(root, counter):
    agent = ada(root, f"{BERLIN}{bullets(300)}")
    answer = output(agent.call_tool, EDIT, append="- Lives in Lisbon")
    assert counter.count(json.dumps(answer, ensure_ascii=False)) < 250
    assert "each message recalls the lines that it needs" in str(answer)
    assert len(answer["dropped_lines"]) == 10
    assert answer["lines_dropped"] > 250
    assert "Lives in Lisbon" in agent.build_prompt(query="Lisbon").text


def test_a_writer_is_told_when_the_first_section_has_no_room_for_its_line(root):
    agent = ada(root, f"## Me\n{bullets(30)}\n## Other\n{bullets(30, 'thing')}")
    [over, full] = output(agent.call_tool, EDIT, append="- Allergic to peanuts", section="Me")["notes"]
    assert "over its limit" in over
    assert "leaves out line 32 unless recalled" in full
    assert output(agent.call_tool, EDIT, append="- Plays chess", section="Other")["notes"] == [over]


def test_an_old_fact_brings_the_newer_and_the_prompt_says_which_that_is(root, meaning):
    prompt = ada(root, MOVED).build_prompt(query="Where do I live?")
    assert BERLIN in prompt.recalled
    assert LISBON in prompt.recalled
    assert NOTE in prompt.recalled
    assert NOTE in prompt.text


@pytest.mark.parametrize("share", range(12, 70, 3))
def test_in_any_share_the_old_fact_arrives_only_with_the_newer_and_the_note(root, meaning, share):
    prompt = ada(root, MOVED).build_prompt(budget_for(share), query="Where do I live?")
    assert prompt.persistent.tokens <= share
    assert (LISBON in prompt.text) or share < 20
    assert (BERLIN in prompt.text) == (NOTE in prompt.text)


def test_a_standing_fact_brings_the_newer_whatever_the_message(root, meaning):
    agent = ada(root, f"## Me\n{BERLIN}\n## Other\n{bullets(60)}{LISBON}{bullets(60, 'thing')}")
    prompt = agent.build_prompt(query="fact number 7")
    assert prompt.stable == agent.build_prompt(query="Where do I live?").stable
    assert BERLIN in prompt.stable
    assert LISBON in prompt.recalled
    assert "[“Other: Moved to Lisbon” may be newer than “Me: Lives in Berlin”]" in prompt.recalled


def test_the_library_knows_the_order_of_its_own_writes_in_every_session(root, meaning):
    agent = ada(root, f"## Me\n- Likes tea\n\n## Other\n{bullets(60)}{BERLIN}")
    output(agent.call_tool, EDIT, append=LISBON, section="Me")
    prompt = agent.for_session("later").begin_turn("Where do I live?")
    assert "[“Me: Moved to Lisbon” is newer than “Other: Lives in Berlin”]" in prompt.text


def test_one_persons_fact_is_not_taken_for_a_newer_form_of_anothers(root):
    people = "## Ann\n- Is allergic to raw nuts\n## Bob\n- Is allergic to raw fish\n"
    agent = ada(root, f"## Notes\n- Be brief\n## Other\n{bullets(60)}{people}")
    assert "newer" not in agent.build_prompt(query="What must Ann avoid?").text
    either = agent.build_prompt(query="Can I serve nuts?").text
    assert "[“Bob: Is allergic to raw fish” may be newer than “Ann: Is allergic to raw nuts”]" in either


def test_the_same_words_under_another_heading_outdate_nothing(root):
    people = "## Bob\n- Is allergic to nuts\n## Cy\n- Is allergic to nuts\n"
    prompt = ada(root, f"## Notes\n- Be brief\n## Other\n{bullets(60)}{people}").build_prompt(query="nuts")
    assert people in prompt.text
    assert "newer" not in prompt.text


def test_a_search_brings_the_newer_fact_too(root, meaning):
    found = output(ada(root, MOVED).call_tool, "read_working_memory", query="where I live")["content"]
    assert found == f"{BERLIN}{LISBON}{NOTE}"


def test_of_a_fact_that_changed_several_times_the_newest_arrives(root):
    ports = [f"- The billing API listens on port {port}\n" for port in (8080, 8081, 8082, 8083)]
    text = "".join(f"{line}{bullets(30, f'thing{number}')}" for number, line in enumerate(ports))
    prompt = ada(root, text).build_prompt(query="8080").text
    assert ports[-1] in prompt
    assert "[“…port 8083” is newer than “…port 8080”]" in prompt


def test_with_no_model_spare_room_goes_to_what_was_written_after_the_best_match(root):
    assert LISBON in ada(root, f"{BERLIN}{bullets(60)}{LISBON}").build_prompt(query="Where do I live?").text


@pytest.mark.parametrize("retyped", [False, True])
def test_the_note_is_not_stored_when_a_model_sends_it_back(root, meaning, retyped):
    path = make_agent(root, text=MOVED)
    agent = Agent.open("ada")
    sent = agent.begin_turn("Where do I live?").text
    if retyped:
        sent = sent.replace(NOTE, f"- {NOTE}".replace("“", '"').replace("”", '"'))
    answer = output(agent.call_tool, "update_working_memory", content=sent)
    assert any("which line is newer" in note for note in answer["notes"])
    assert path.read_text() == MOVED


def test_the_note_is_not_stored_from_the_new_text_of_an_edit(root):
    path = make_agent(root, text=BERLIN)
    agent = Agent.open("ada")
    refused = agent.call_tool({"name": EDIT, "input": {"old": BERLIN, "new": NOTE}})
    assert "only parts of your prompt" in refused["error"]["message"]
    answer = output(agent.call_tool, EDIT, old=BERLIN, new=f"{LISBON}{NOTE}")
    assert any("which line is newer" in note for note in answer["notes"])
    assert path.read_text() == LISBON


def test_appending_recalled_lines_does_not_make_an_old_fact_the_newest(root, meaning):
    text = f"## Me\n- Likes tea\n\n## Other\n{MOVED}"
    path = make_agent(root, text=text)
    agent = Agent.open("ada")
    recalled = agent.begin_turn("Where do I live?").recalled
    output(agent.call_tool, EDIT, append=f"{recalled}- Plays chess\n")
    assert path.read_text() == f"{text}- Plays chess\n"


@pytest.mark.parametrize(("second", "is_paired"), [("staging", True), ("production", False)])
def test_a_lower_row_counts_as_newer_only_if_it_has_the_same_first_cell(root, second, is_paired):
    rows = f"| staging | runs on the blue cluster east |\n| {second} | runs on the blue cluster west |\n"
    agent = ada(root, f"{bullets(60)}\n| Name | Where |\n|---|---|\n{rows}")
    prompt = agent.build_prompt(query="blue cluster").text
    assert rows in prompt
    assert ("newer than" in prompt) == is_paired
