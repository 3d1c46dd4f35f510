from memory.core.markdown.template import with_missing_sections


def test_only_missing_sections_are_added():
    text = with_missing_sections("## key facts\n- a\n```\nopen", "## Tasks\n<!-- hint -->\n\n## Key Facts\n")
    assert text == "## key facts\n- a\n```\nopen\n```\n\n## Tasks\n<!-- hint -->\n"


def test_a_missing_subsection_goes_under_its_parent_although_another_has_one_of_that_name():
    text = "## Project\n- a\n\n## People\n### Risks\n- b\n"
    assert with_missing_sections(text, "## Project\n### Risks\n## People\n") == (
        "## Project\n- a\n\n### Risks\n\n## People\n### Risks\n- b\n"
    )
