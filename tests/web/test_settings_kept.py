"""The config and the file's format change only as far as a person has asked."""

import json
import shutil

import pytest

from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.text import version_of
from tests.support import bullets, make_agent

OWN = "## Tasks\n"


def config_of(root, config, **options):
    return make_agent(root, config=config, **options).with_name("agent.config.json")


@pytest.mark.parametrize("blank", ["", " \r\n"])
def test_an_emptied_template_is_refused_and_the_default_is_offered(web, root, blank):
    config = config_of(root, {"workingMemoryTemplate": OWN})
    response = web.post("/agents/ada/template/", {"template": blank, "version": version_of(OWN)})
    assert response.status_code == 400
    assert "Use the default</button>" in response.text
    assert json.loads(config.read_text()) == {"workingMemoryTemplate": OWN}


def test_a_new_agent_cannot_have_a_blank_template(web, root):
    response = web.post("/new/", {"agent_id": "new", "start": "template", "template": " \r\n"})
    assert response.status_code == 400


def use_the_default(web, seen=OWN):
    fields = {"template": "", "template_version": version_of(seen), "default": "1"}
    return web.post("/agents/ada/template/", fields)


def test_using_the_default_removes_the_key_and_nothing_else(web, root):
    line = b'  "workingMemoryTemplate": "## Tasks\\n",\r\n'
    source = b'{\r\n  "n": 1.50, // why\r\n' + line + b'  "x": "\\u00e9"\r\n}'
    config = config_of(root, source)
    assert use_the_default(web).status_code == 302
    assert config.read_bytes() == source.replace(line, b"")


def test_using_the_default_makes_no_config_where_there_is_none(web, root):
    config = config_of(root, None)
    use_the_default(web, DEFAULT_TEMPLATE)
    assert not config.exists()


def test_a_template_that_was_not_seen_is_not_removed(web, root):
    config = config_of(root, {"workingMemoryTemplate": "## Newer\n"})
    assert use_the_default(web).status_code == 409
    assert "Newer" in config.read_text()


def test_a_sealed_agent_keeps_its_template(web, root):
    config = config_of(root, {"workingMemoryTemplate": OWN})
    config.with_name("sealed.json").write_text("{}")
    assert use_the_default(web).status_code == 409
    assert "Tasks" in config.read_text()


def test_a_typed_template_is_kept_when_a_reset_is_refused(web, root):
    make_agent(root, config={"workingMemoryTemplate": OWN})
    fields = {"template": "## Typed", "template_version": version_of(OWN), "version": "stale"}
    response = web.post("/agents/ada/template/reset/", fields)
    assert response.status_code == 409
    assert "## Typed</textarea>" in response.text


def test_a_duplicate_gets_the_settings_that_shape_its_memory_and_no_others(web, root):
    shaping = {
        "llmModel": "gpt-4o",
        "memory": {"retrievalBudgetTokens": 20_000},
        "personality": {"openness": 0.9},
        "workingMemoryBuffer": {"decay": 0.1},
        "workingMemoryTemplate": OWN,
    }
    private = {"displayName": "Ada", "apiKey": "hunter2", "memory": shaping["memory"] | {"key": "hunter2"}}
    make_agent(root, text=bullets(60), config=shaping | private)
    response = web.post("/new/", {"agent_id": "copy", "start": "copy", "original": "ada"}, follow=True)
    assert not response.context["preview"].cut.truncated
    assert json.loads((root / "copy/agent.config.json").read_text()) == shaping


FORMATS = {
    "crlf": b"- a\r\n- b\r\n",
    "bom": b"\xef\xbb\xbf- a\n- b\n",
    "mixed with a bom": b"\xef\xbb\xbf- a\r\n- b\n- c\r\n- d",
}


@pytest.mark.parametrize("data", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize(
    "delete", [lambda path: path.unlink(), lambda path: shutil.rmtree(path.parent)], ids=["file", "folder"]
)
def test_a_deleted_file_is_restored_byte_for_byte(web, root, data, delete):
    path = make_agent(root, text=data)
    web.get("/agents/ada/")
    delete(path)
    web.post("/agents/ada/history/1/restore/")
    assert path.read_bytes() == data


def test_saving_over_a_deleted_file_uses_the_line_ends_that_it_had_last(web, root):
    path = make_agent(root, text=b"- a\n")
    web.get("/agents/ada/")
    path.write_bytes(b"- a\r\n")
    web.get("/agents/ada/")
    path.unlink()
    web.post("/agents/ada/", {"content": "- a\n- b\n", "version": version_of("- a\n")})
    assert path.read_bytes() == b"- a\r\n- b\r\n"


def test_a_new_agent_does_not_take_the_format_of_a_deleted_namesake(web, root):
    path = make_agent(root, text=FORMATS["mixed with a bom"])
    web.get("/agents/ada/")
    shutil.rmtree(path.parent)
    web.post("/new/", {"agent_id": "ada"})
    assert path.read_bytes() == DEFAULT_TEMPLATE.encode()


@pytest.mark.parametrize(("value", "told"), [(False, "false"), ("hunter2", "text"), (["hunter2"], "a list")])
def test_a_setting_whose_parent_is_no_object_is_saved_only_after_asking(web, root, value, told):
    config = config_of(root, {"workingMemoryBuffer": value})
    question = web.post("/agents/ada/buffer/automatic/", {"ticks": 2})
    assert json.loads(config.read_text()) == {"workingMemoryBuffer": value}
    assert f"workingMemoryBuffer is {told}" in question.text
    assert "hunter2" not in question.text
    web.post("/agents/ada/buffer/automatic/", question.context["fields"])
    assert json.loads(config.read_text()) == {"workingMemoryBuffer": {"autoConsolidateTicks": 2}}


def test_a_confirmation_does_not_cover_a_value_of_another_kind(web, root):
    config = config_of(root, {"workingMemoryBuffer": False})
    question = web.post("/agents/ada/buffer/automatic/", {"ticks": 2})
    config.write_text('{"workingMemoryBuffer": [1]}')
    assert web.post("/agents/ada/buffer/automatic/", question.context["fields"]).status_code == 409
    assert config.read_text() == '{"workingMemoryBuffer": [1]}'
