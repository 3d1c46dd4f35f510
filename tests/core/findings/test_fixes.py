import pytest

from memory.core.findings import checks
from memory.core.findings.fixes import safe_fixes
from memory.core.markdown.template import DEFAULT_TEMPLATE
from memory.core.merge.operations import applied, usable
from memory.core.store.catalog import Catalog
from memory.core.store.snapshot import Snapshot
from tests.support import bullets, make_agent


@pytest.fixture
def tidied(root):
    def tidy(text):
        make_agent(root, text=text)
        snapshot = Snapshot.take(Catalog().find("ada"))
        return applied(text, usable(text, safe_fixes(snapshot, checks.in_text(snapshot, text))))

    return tidy


def test_copies_and_expired_lines_go(tidied):
    text = "- Likes tea\n- In Lisbon <!-- until 2020-01-31 -->\n  - At the Ritz\n- likes  tea.\n- Likes tea\n"
    assert tidied(text) == "- Likes tea\n"


def test_a_plain_line_goes_if_it_is_repeated_in_its_paragraph_or_with_all_of_it(tidied):
    paragraph = "Likes tea\nHas a cat\n"
    assert tidied(f"{paragraph}Likes tea\n") == paragraph
    assert tidied(f"{paragraph}\n{paragraph}").strip() == paragraph.strip()


def test_a_repeated_block_goes_whole_but_not_a_heading_with_lines_of_its_own(tidied):
    block = "## Setup\n- Uses pytest\n- Uses ruff\n- Deploys on Fridays\n"
    assert tidied(f"{block}\n{block}") == block
    assert tidied(f"{block}\n{block}- Has a cat\n") == f"{block}\n## Setup\n- Has a cat\n"


@pytest.mark.parametrize(
    "text",
    [
        "## Ann\n- Allergic to penicillin\n## Bob\n- Allergic to penicillin\n",
        "- Clean with `rm -rf *`\n- Clean with `rm -rf /`\n",
        "- The branch is Main\n- The branch is main\n",
        "1. Restart\n2. Migrate\n3. Restart\n",
        "- City: Berlin\n- City: Lisbon\n- City: Berlin\n",
        "- Likes tea\n- Likes tea <!-- pinned -->\n",
        "- In Lisbon <!-- until 2020-01-31 -->\n  - At the Ritz <!-- pinned -->\n",
        "- In Lisbon <!-- until 2020-01-31 -->\n  - Has a visa <!-- until 2999-01-31 -->\n",
        "- In Lisbon <!-- until 2999-01-31 -->\n",
        "- Books\n  and films,\n  in French\n- Books\n  and music\n",
        "Office wifi\nChannel 6\n\nHome wifi\nChannel 6\n",
        "Wifi\nIn the office\n\nWifi\nAt home\n",
        "Office wifi\nName:\nTulip\nHome wifi\nName:\nMaple\n",
        DEFAULT_TEMPLATE,
    ],
)
def test_nothing_is_dropped_on_a_guess(tidied, text):
    assert tidied(text) == text


def test_the_templates_hints_go_only_when_the_memory_needs_their_room(tidied):
    after = tidied(DEFAULT_TEMPLATE + bullets(60))
    assert "<!--" not in after
    assert after.endswith(bullets(60))
