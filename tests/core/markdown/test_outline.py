import pytest

from memory.core.markdown.outline import outline
from tests.core.merge.texts import text
from tests.support import facts


@pytest.mark.parametrize(
    ("lines", "titles"),
    [
        ("intro|# One #|```|# not one|```||Two|---|#hashtag", ["One", "Two"]),
        ("---|name: notes|# note|---|# Real", ["Real"]),
        ("---|# Real|---", ["Real"]),
        ("<!--|# note|-->|# Real", ["Real"]),
        ("# One|Two|---|Three|===", ["One", "Two", "Three"]),
        ("- item|---|# Real", ["Real"]),
        ("> # quoted|# Real", ["Real"]),
    ],
)
def test_headings_are_read_as_commonmark_reads_them_with_front_matter_apart(lines, titles):
    assert [section.title for section in outline(text(lines)).sections if section.level] == titles


def test_a_path_has_headings_and_list_parents():
    assert facts(text("## Team|1. Bob|  - tea|    - green|2. Ann|### Away|- Cy")) == {
        "Team > Bob",
        "Team > Bob > tea",
        "Team > Bob > tea > green",
        "Team > Ann",
        "Team > Away > Cy",
    }


def test_a_fact_is_its_wording_and_its_path_but_not_its_style():
    def key(lines):
        return outline(text(lines)).fact_keys[1]

    assert key("## Bob|- nuts") == key("# Bob|1. nuts <!-- pinned --> ")
    assert key("## Bob|- nuts") != key("## Ann|- nuts")


@pytest.mark.parametrize(
    ("lines", "path"),
    [
        ("## Rules|Never:|- a|- b", "Rules › Never:"),
        ("**Bob** (sales)||- a|  - b", "**Bob** (sales) › a"),
        ("**Bob:** <!-- pinned -->|- a", "**Bob:**"),
        ("Run:|```|make", "Run:"),
        ("Run:|```|make|```|- a", ""),
        ("Never:|- a||Some prose.|- b", ""),
        ("Never:|- a|## Next|- b", "Next"),
        ("**Read this first.**|- a", ""),
        ("Updated: today|- a", ""),
        ("<!-- a hint -->|- a", ""),
        ("- wrapped and|  ending so:|  - a", "wrapped and"),
    ],
)
def test_a_label_is_the_parent_of_the_one_block_that_it_introduces(lines, path):
    shape = outline(text(lines))
    assert shape.path_label(shape.written[-1]) == path
