import pytest

from memory.core.rule_patch import patch
from memory.core.text import decode
from tests.repositories import Repo

ADDED = b"## Lessons learned\n\n- Seed first\n"
CRLF_ADDED = ADDED.replace(b"\n", b"\r\n")


@pytest.mark.parametrize(
    ("before", "line_end", "after"),
    [
        (b"# Shop\n\n## Never\n- Push\n", "\n", b"# Shop\n\n## Never\n- Push\n\n" + ADDED),
        (b"- One line\n", "\n", b"- One line\n\n" + ADDED),
        (b"- One\n- No line end", "\n", b"- One\n- No line end\n\n" + ADDED),
        (b"- One\r\n- Two\r\n", "\r\n", b"- One\r\n- Two\r\n\r\n" + CRLF_ADDED),
        (b"- One\n\n", "\n", b"- One\n\n" + ADDED),
        (b"\xef\xbb\xbf- One\r\n- Two\r\n", "\r\n", b"\xef\xbb\xbf- One\r\n- Two\r\n\r\n" + CRLF_ADDED),
        (b"## Lessons learned\n\n- Old\n", "\n", b"## Lessons learned\n\n- Old\n- Seed first\n"),
        (b"", "\n", ADDED),
        (None, "\n", ADDED),
    ],
)
@pytest.mark.parametrize("path", ["CLAUDE.md", ".claude/rules/été notes.md"])
def test_git_applies_the_patch_once(tmp_path, path, before, line_end, after):
    repo = Repo.create(tmp_path / "shop", None if before is None else {path: before})
    text = None if before is None else decode(before, path).text
    made = patch(path, text, "Seed first", line_end).encode()
    repo.git("apply", stdin=made)
    with pytest.raises(AssertionError, match=r"does not apply|already exists"):
        repo.git("apply", stdin=made)
    assert (repo.path / path).read_bytes() == after


def test_a_checkout_that_converts_line_ends_keeps_them(tmp_path):
    source = Repo.create(tmp_path / "shop", {"CLAUDE.md": "- One\n- Two\n"})
    repo = source.clone(tmp_path / "clone", "--config", "core.autocrlf=true")
    repo.git("apply", stdin=patch("CLAUDE.md", "- One\n- Two\n", "Seed first").encode())
    assert (repo.path / "CLAUDE.md").read_bytes() == (b"- One\n- Two\n\n" + ADDED).replace(b"\n", b"\r\n")


def test_a_patch_applies_after_changes_further_up(tmp_path):
    repo = Repo.create(tmp_path / "shop", {"CLAUDE.md": "- Zero\n- One\n- Two\n- Three\n- Four\n"})
    repo.git("apply", stdin=patch("CLAUDE.md", "- One\n- Four\n", "Seed first").encode())
    assert (repo.path / "CLAUDE.md").read_bytes().endswith(b"- Four\n\n" + ADDED)
