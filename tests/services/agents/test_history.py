import shutil

import pytest

from memory.core.errors import InvalidInput, NotFound
from memory.services.access import as_itself
from memory.services.agents import fleet, history
from memory.services.history import lines
from memory.services.index import scan
from memory.services.writes import write_path
from tests.callers import live
from tests.doors import output
from tests.reviewing import kinds
from tests.support import bullets, facts, make_agent, open_agent, owner

pytestmark = pytest.mark.django_db


def test_a_version_has_its_author_source_note_and_token_change(root):
    make_agent(root)
    write_path.save(open_agent("ada"), "- base\n- two\n", note="More")
    new, old = history.versions(open_agent("ada"))
    assert new.author == "owner"
    assert new.source == "browser"
    assert new.note == "More"
    assert new.token_change == 3
    assert old.source == "outside"
    assert old.note == "First seen"


@pytest.mark.parametrize("delete", [lambda path: path.unlink(), lambda path: shutil.rmtree(path.parent)])
def test_a_deleted_file_or_folder_keeps_its_history_and_can_be_restored(root, delete):
    path = make_agent(root)
    scan.scan()
    delete(path)
    scan.scan()
    agent = open_agent("ada")
    deletion, last = history.versions(agent)
    with pytest.raises(InvalidInput, match="records a deletion"):
        history.restore(agent, deletion)
    history.restore(agent, last)
    assert path.read_text() == "- base\n"
    assert [version.source for version in history.versions(agent)] == ["restore", "outside", "outside"]
    assert fleet.listing(owner()).get().agent_id == "ada"


def test_an_agent_of_the_same_name_in_another_root_does_not_inherit_the_history(default_roots):
    first = make_agent(default_roots[0], text="- first\n")
    scan.scan()
    shutil.rmtree(first.parent)
    make_agent(default_roots[1], text="- second\n")
    scan.scan()
    assert [version.text.content for version in history.versions(open_agent("ada"))] == ["- second\n"]
    gone = open_agent(fleet.listing(owner(), fleet.Shelf.DELETED).get().agent_id)
    assert gone.id == "ada@wunderland"
    assert history.numbered(gone, 1).text.content == "- first\n"


def test_a_version_is_found_by_id_or_by_version_but_only_for_its_own_agent(root):
    make_agent(root, "ada", "- a\n")
    make_agent(root, "bob", "- b\n")
    head = open_agent("ada").memory.head
    for reference in (str(head.pk), head.text_id):
        assert history.find(open_agent("ada"), reference) == head
        with pytest.raises(NotFound, match="bob has no version"):
            history.find(open_agent("bob"), reference)


def test_removed_lines_are_listed_and_one_can_be_put_back_without_the_others(root):
    facts = bullets(20).splitlines(keepends=True)
    path = make_agent(root, text="## Key Facts\n" + "".join(facts) + "\n## Other\n- x\n")
    for fact in facts[:10]:
        write_path.save(as_itself(open_agent("ada")), path.read_text().replace(fact, ""))
    agent = open_agent("ada")
    losses = list(lines.removed(agent.memory))
    assert [line.text + "\n" for line in losses] == facts[9::-1]

    history.put_back(agent, losses[3].pk)
    assert path.read_text() == "## Key Facts\n" + "".join([facts[6], *facts[10:]]) + "\n## Other\n- x\n"
    assert lines.removed(agent.memory).count() == 9


def test_a_line_that_is_put_back_brings_its_section(root):
    path = make_agent(root, text="## A\n- a\n\n## B\n- b\n")
    agent = write_path.save(as_itself(open_agent("ada")), "## A\n- a\n").agent
    history.put_back(agent, lines.removed(agent.memory).get().pk)
    assert path.read_text() == "## A\n- a\n\n## B\n- b\n"


@pytest.mark.parametrize("line", ["- coffee\n", "make test\n"])
def test_a_line_is_put_back_under_its_own_parents(root, line):
    text = "## A\n### Notes\n- tea\n## B\n### Notes\n- coffee\n```\nmake test\n```\n"
    path = make_agent(root, text=text)
    agent = write_path.save(open_agent("ada"), text.replace(line, "")).agent
    history.put_back(agent, lines.removed(agent.memory).get().pk)
    assert path.read_text() == text


PATIENTS = (
    "## Alice\n### Health\n- Allergic to penicillin\n## Bob\n### Health\n- Allergic to penicillin\n- Asthma\n"
)


def test_a_removed_line_is_listed_with_its_path_although_another_parent_has_it_too(root):
    make_agent(root, text=PATIENTS)
    agent = write_path.save(open_agent("ada"), PATIENTS.partition("## Bob")[0]).agent
    assert [(line.section, line.text) for line in lines.removed(agent.memory)] == [
        ("Bob › Health", "- Allergic to penicillin"),
        ("Bob › Health", "- Asthma"),
    ]


def test_a_line_that_is_put_back_brings_every_parent_and_does_not_join_a_namesake(root):
    path = make_agent(root, text=PATIENTS)
    agent = write_path.save(open_agent("ada"), PATIENTS.partition("## Bob")[0]).agent
    history.put_back(agent, lines.removed(agent.memory).get(text="- Asthma").pk)
    assert facts(path.read_text()) == {"Alice > Health > Allergic to penicillin", "Bob > Health > Asthma"}


def test_a_line_is_put_back_under_a_parent_that_has_been_renamed_since(root):
    path = make_agent(root, text="## Bob\n- likes tea\n- cycles\n- has asthma\n")
    write_path.save(open_agent("ada"), "## Bob\n- likes tea\n- cycles\n")
    agent = write_path.save(open_agent("ada"), "## Robert\n- likes tea\n- cycles\n").agent
    history.put_back(agent, lines.removed(agent.memory).get().pk)
    assert path.read_text() == "## Robert\n- likes tea\n- cycles\n- has asthma\n"
    assert not lines.removed(agent.memory)


def put_back_after(root, line, first, *later):
    """The file after a line is put back, which the second of these versions removed."""
    path = make_agent(root, text=first)
    for text in later:
        agent = write_path.save(open_agent("ada"), text).agent
    history.put_back(agent, lines.removed(agent.memory).get(text=line).pk)
    return path.read_text()


def test_a_line_is_put_back_in_a_small_section_that_has_been_renamed_since(root):
    versions = "## Pets\n- a cat\n- a dog\n- a newt\n", "## Pets\n- a cat\n", "## Animals\n- a cat\n"
    assert put_back_after(root, "- a dog", *versions) == "## Animals\n- a cat\n- a dog\n"
    assert [line.text for line in lines.removed(open_agent("ada").memory)] == ["- a newt"]


@pytest.mark.parametrize(
    ("table", "row"),
    [
        ("| Name | Town | Age |\n|---|---|---|\n| Ann | Rome | 31 |\n", "| Bob |  | 42 |"),
        ("| Name | Age | Town |\n|---|---|---|\n| Ann | 31 | Rome |\n", "| Bob | 42 |  |"),
        ("| Age | Name |\n|---|---|\n| 31 | Ann |\n", "| 42 | Bob |"),
    ],
)
def test_a_row_that_is_put_back_after_the_columns_changed_joins_its_table(root, table, row):
    narrow = "| Name | Age |\n|---|---|\n| Ann | 31 |\n"
    versions = f"## People\n{narrow}| Bob | 42 |\n", f"## People\n{narrow}", f"## People\n{table}"
    assert put_back_after(root, "| Bob | 42 |", *versions) == f"## People\n{table}{row}\n"
    assert not lines.removed(open_agent("ada").memory).filter(text="| Bob | 42 |")


def test_a_row_that_would_lose_a_cell_in_its_table_is_put_back_under_its_own_header(root):
    header = "| Name | Age |\n|---|---|\n"
    now = "| Name | Town | Born |\n|---|---|---|\n| Ann | Rome | 1990 |\n"
    versions = f"{header}| Ann | 31 |\n| Bob | 42 |\n", f"{header}| Ann | 31 |\n", now
    assert put_back_after(root, "| Bob | 42 |", *versions) == f"{header}| Bob | 42 |\n\n{now}"


WRAPPED = "- Ship on Monday,\n  but never\n  before noon\n"


@pytest.mark.parametrize("line", WRAPPED.splitlines())
def test_one_line_of_a_wrapped_item_brings_the_whole_item_back(root, line):
    assert put_back_after(root, line, f"- tea\n{WRAPPED}", "- tea\n") == f"- tea\n{WRAPPED}"
    assert not lines.removed(open_agent("ada").memory)


def test_a_line_is_not_put_back_into_an_item_that_has_been_rewritten(root):
    rewritten = "- Ship on Monday,\n  at any hour\n"
    assert put_back_after(root, "  but never", WRAPPED, rewritten) == WRAPPED + rewritten


def test_a_parent_that_is_put_back_leaves_a_child_where_someone_has_moved_it(root):
    first = "## Done\n- Taxes\n## Todo\n- Shop\n- Trip\n  - Book the hotel\n"
    moved = "## Done\n- Taxes\n- Book the hotel\n## Todo\n- Shop\n"
    assert put_back_after(root, "- Trip", first, moved) == f"{moved}- Trip\n"


def test_one_line_of_a_removed_code_block_brings_the_whole_block_back(root):
    text = "- tea\n\n```\ncd build\nrm -r out\n```\n"
    assert put_back_after(root, "rm -r out", text, "- tea\n") == text


def test_an_agent_that_removes_a_line_again_after_it_was_put_back_is_flagged(root):
    make_agent(root)
    agent = live()
    output(agent.call_tool, "edit_working_memory", append="- its own")
    assert kinds(output(agent.call_tool, "edit_working_memory", old="- its own", new="")) == []
    history.put_back(open_agent("ada"), lines.removed(open_agent("ada").memory).get().pk)
    again = output(agent.call_tool, "edit_working_memory", old="- its own", new="")
    assert kinds(again) == ["persons_line_removed"]
