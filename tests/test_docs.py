import re

import pytest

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


def test_the_buffers_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/buffer.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["client"].buffer_status()["item_count"] == 1


def test_the_reference_has_every_command_and_setting():
    sources = (PROJECT / "wunderland_site/settings.py", PROJECT / "memory/core/environment.py")
    settings = {name for path in sources for name in re.findall(r'"(WUNDERLAND_\w+)"', path.read_text())}
    wanted = {*COMMANDS, *settings} - {"WUNDERLAND_WORKSPACES_DIR"}
    assert {name for name in wanted if f"`{name}" not in REFERENCE} == set()
