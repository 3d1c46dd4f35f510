from memory.core.markdown.outline import outline


def test_headings_in_code_are_not_sections():
    lines = ["intro", "# One #", "```", "# not one", "```", "", "Two", "---", "#hashtag"]
    assert [(each.title, each.start) for each in outline("\n".join(lines)).sections] == [
        ("", 0),
        ("One", 1),
        ("Two", 6),
    ]
