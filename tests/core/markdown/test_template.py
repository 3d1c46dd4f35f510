from memory.core.markdown.template import with_missing_sections


def test_only_missing_sections_are_added():
    text = with_missing_sections("## key facts\n- a\n```\nopen", "## Tasks\n<!-- hint -->\n\n## Key Facts\n")
    assert text == "## key facts\n- a\n```\nopen\n```\n\n## Tasks\n<!-- hint -->\n"
