from memory import Agent
from tests import doors


def test_an_agent_is_told_when_it_has_made_a_section():
    agent = Agent.create("ada")
    made = doors.output(agent.call_tool, "edit_working_memory", append="- x", section="Preferences")
    assert "new section" in made["notes"][0]
    assert "“User Preferences”" in made["notes"][0]
    found = doors.output(agent.call_tool, "edit_working_memory", append="- x", section="user preferences")
    assert found["notes"] == []
