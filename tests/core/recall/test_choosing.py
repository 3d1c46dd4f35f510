import pytest

from memory import Agent
from memory.core.findings import checks
from memory.core.prompt import fitting
from memory.core.recall.cue import Cue
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from memory.core.tools.hook_output import served_to_hook
from tests.support import bullets, make_agent

FILLER = f"## Notes\n{bullets(60)}\n"


@pytest.fixture
def section(counter):
    return lambda text, query="", budget=2000: fitting.delivered(text, budget, counter, Cue(query)).text


@pytest.mark.parametrize(
    ("line", "query"),
    [
        ("- Deploys happen on Thursdays", "when are we deploying?"),
        ("- 会議は毎週火曜日です", "次の会議はいつ"),
        ("- 用户养了一只猫", "猫叫什么"),
        ("- Встречи проходят по средам", "когда встреча?"),
        ("- ผู้ใช้แพ้ถั่วลิสง", "แพ้อะไร"),
        ("- 회의는 화요일입니다", "회의가 언제야"),
        ("- Meets at the Café Zürich", "which CAFE?"),
    ],
)
def test_a_query_brings_a_line_from_below_the_cut_in_any_script(section, line, query):
    text = f"{FILLER}{line}\n{bullets(5)}"
    assert line not in section(text)
    assert f"\n{line}\n" in section(text, query)


def test_a_memory_that_fits_is_delivered_whole(section):
    assert section("- tea\n- coffee\n", "tea") == "## Persistent Memory\n- tea\n- coffee\n"


def test_headings_count_as_a_facts_words(section):
    found = section(
        f"{FILLER}## Ann\n- Allergic to nuts\n## Bob\n- Allergic to fish\n", "Ann's allergic?", 400
    )
    assert "## Ann\n- Allergic to nuts\n" in found
    assert "fish" not in found


def test_of_equal_facts_the_later_is_chosen(section):
    text = "".join(f"- Release day is number {number}\n" for number in range(100, 160))
    assert "number 159" in section(text, "release day")
    assert "number 100" not in section(text, "release day")


def test_a_row_brings_its_header_and_code_stays_whole(counter):
    table = "| Host | Port |\n|---|---|\n| web | 80 |\n| redis | 6379 |\n"
    text = f"{FILLER}{table}\n```\nstart\n\nflush redis\n```\n"
    found = fitting.found(text, 2000, counter, Cue("redis")).text
    assert "| Host | Port |\n|---|---|\n| redis | 6379 |\n" in found
    assert "```\nstart\n\nflush redis\n```\n" in found


def test_the_buffer_is_a_weaker_cue_than_the_message(root):
    make_agent(root, text=f"{FILLER}- The invoice is due in March\n- The train leaves from Porto\n")
    agent = Agent.open("ada")
    agent.buffer.store_item("Book the train")
    assert "Porto" in agent.build_prompt(query="invoice").persistent.text
    assert "Porto" not in agent.build_prompt().persistent.text
    tight = agent.build_prompt(440, query="invoice").persistent.text
    assert "March" in tight
    assert "Porto" not in tight


def test_the_warning_takes_at_most_a_sixth_of_the_share(section, counter):
    text = "".join(f"## Section {n} has a long and wordy title\n{bullets(12)}" for n in range(9))
    for limit in (30, 60, 200, 400):
        assert counter.count(section(text, budget=limit * 20).splitlines()[-1]) <= limit // 6
    assert "from Section" in section(text, budget=8000)


def test_an_expired_line_leaves_the_prompt_with_what_is_under_it_and_stays_in_the_file(root):
    text = "- Away <!-- until 2001-01-31 -->\n  - in Porto\n- Busy <!-- until 2999-01-31 -->\n"
    path = make_agent(root, text=text)
    agent = Agent.open("ada")
    shown = agent.build_prompt().persistent
    assert shown.text == "## Persistent Memory\n- Busy <!-- until 2999-01-31 -->\n"
    assert not shown.truncated
    agent.call_tool({"name": "update_working_memory", "input": {"content": f"{shown.text}- New\n"}})
    assert path.read_text() == f"{text}- New\n"
    found = checks.in_text(Snapshot.take(Catalog().find("ada")), text)
    assert [(each.kind, each.line) for each in found] == [("stale", 1)]


def test_working_memory_tokens_replaces_the_five_percent(root):
    make_agent(root, text=FILLER, config={"workingMemoryTokens": 900})
    shown = Agent.open("ada").build_prompt(1000).persistent
    assert shown.limit == 900
    assert not shown.truncated


def test_a_line_does_not_join_a_label_when_the_line_between_them_expires(root):
    text = "Never:\n- Shout\n\nUntil May <!-- until 2001-05-01 -->\n\n- Be kind\n"
    path = make_agent(root, text=text)
    agent = Agent.open("ada")
    shown = agent.build_prompt().persistent.text
    assert "- Shout\n\n[expired]\n\n- Be kind\n" in shown
    agent.call_tool({"name": "update_working_memory", "input": {"content": f"{shown}- New\n"}})
    assert path.read_text() == f"{text}- New\n"


@pytest.mark.parametrize("expired", ["Until May", "## Until May"])
def test_the_mark_of_an_expired_line_is_not_stored_however_often_it_is_sent_back(root, expired):
    text = f"## Rules\nNever:\n- Shout\n\n{expired} <!-- until 2001-05-01 -->\n\n- Be kind\n"
    path = make_agent(root, text=text)
    agent = Agent.open("ada")
    for _ in range(2):
        shown = agent.begin_turn("Hello").text
        assert agent.call_tool({"name": "update_working_memory", "input": {"content": shown}})["success"]
        assert path.read_text() == text
    agent.call_tool({"name": "edit_working_memory", "input": {"append": "[expired]\n\n- New\n"}})
    assert path.read_text() == f"{text}- New\n"


def test_a_hooks_lower_budget_keeps_a_pin_under_its_heading(root):
    never = "## Never do\n- Share the customer list <!-- pinned -->\n"
    make_agent(root, text=f"## Alice\n{bullets(600)}{never}", config={"workingMemoryTokens": 20_000})
    prompt, _ = served_to_hook(Snapshot.take(Catalog().find("ada")), Cue(), None)
    assert prompt.persistent.truncated
    assert never in prompt.text


def test_room_beside_a_match_goes_to_short_facts_first(section):
    story = "A long story about nothing, which goes on and on and uses up much of the room"
    text = f"- {story}\n{bullets(60)}- Invoices go out monthly\n"
    assert story in section(text, "xqzjv")
    assert story not in section(text, "invoices")
    assert "fact number 0 " in section(text, "invoices")
