import re

import pytest

from memory.core.tools.table import TOOLS
from tests.support import PROJECT
from wunderland_site.cli import COMMANDS

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
REFERENCE = (PROJECT / "docs/reference.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower(), anchor


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda p: p.name
)
def test_python_examples_run(page):
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        assert "assert " in code, "an example shows its result by asserting it"
        exec(code, {})


def test_every_tool_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    assert {name for name in TOOLS if f"`{name}`" not in manual} == set()


def test_the_reference_has_every_command_and_setting():
    sources = (PROJECT / "wunderland_site/settings.py", PROJECT / "memory/core/environment.py")
    settings = {name for path in sources for name in re.findall(r'"(WUNDERLAND_\w+)"', path.read_text())}
    wanted = {*COMMANDS, *settings} - {"WUNDERLAND_WORKSPACES_DIR"}
    assert {name for name in wanted if f"`{name}" not in REFERENCE} == set()
