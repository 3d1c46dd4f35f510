import json

from memory.core.text import version_of
from tests.support import make_agent

BASE = version_of("- base\n")


def test_the_template_is_edited_unless_it_changed_meanwhile(web, root):
    config = make_agent(root, config={"a": 1}).with_name("agent.config.json")
    seen = web.get("/agents/ada/template/").context["template_version"]
    web.post("/agents/ada/template/", {"template": "## Tasks\r\n", "version": seen})
    stale = web.post("/agents/ada/template/", {"template": "## Typed", "version": seen})
    assert stale.status_code == 409
    assert "## Typed" in stale.text
    assert json.loads(config.read_text()) == {"a": 1, "workingMemoryTemplate": "## Tasks\n"}


def test_a_sealed_agents_config_is_refused_with_the_reason(web, root):
    path = make_agent(root, config={})
    path.with_name("sealed.json").write_text("{}")
    seen = web.get("/agents/ada/template/").context["template_version"]
    template = web.post("/agents/ada/template/", {"template": "x", "version": seen})
    assert template.status_code == 409
    assert "stop it from starting" in template.text
    budget = web.post("/agents/ada/limit/", {"limit": 9000})
    assert budget.status_code == 409
    assert "stop it from starting" in budget.text
    assert path.with_name("agent.config.json").read_text() == "{}"


def test_a_reset_to_the_template_is_refused_if_the_memory_changed_since_it_was_shown(web, root):
    path = make_agent(root, config={"workingMemoryTemplate": "## Tasks\n"})
    assert "remove 1 line" in web.get("/agents/ada/template/").text
    web.post("/agents/ada/template/complete/")
    assert path.read_text() == "- base\n\n## Tasks\n"
    assert web.post("/agents/ada/template/reset/", {"version": BASE}).status_code == 409
    web.post("/agents/ada/template/reset/", {"version": version_of(path.read_text())})
    assert path.read_text() == "## Tasks\n"
