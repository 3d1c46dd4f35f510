from memory import Agent
from tests import doors
from tests.support import make_agent


def test_an_agent_is_told_when_it_has_made_a_section():
    agent = Agent.create("ada")
    made = doors.output(agent.call_tool, "edit_working_memory", append="- x", section="Preferences")
    assert "new section" in made["notes"][0]
    assert "“User Preferences”" in made["notes"][0]
    found = doors.output(agent.call_tool, "edit_working_memory", append="- x", section="user preferences")
    assert found["notes"] == []


def test_an_agent_is_told_when_its_line_went_under_one_that_has_expired(root):
    make_agent(root, text="## Key Facts\n- likes tea\n\n## Trip <!-- until 2020-01-01 -->\n- in Rome\n")
    agent = Agent.open("ada")
    [note] = doors.output(agent.call_tool, "edit_working_memory", append="- plays chess")["notes"]
    assert "under an expired line are left out of the prompt (line 6)" in note
    assert "chess" not in agent.build_prompt().text
    elsewhere = doors.output(agent.call_tool, "edit_working_memory", append="- reads", section="Key Facts")
    assert elsewhere["notes"] == []
