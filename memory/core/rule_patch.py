"""A patch that adds one rule to the end of a rules file.

Its only context is the file's last line, which `git apply` must find at the end. So the patch still applies
after changes further up, and never applies twice.
"""

from memory.core.text import split_lines

HEADING = "Lessons learned"


def added_lines(text: str, rule: str) -> list[str]:
    """The lines to append. The rule gets its own heading, since "Never" above it would reverse it."""
    lines = split_lines(text)
    last_heading = next((line for line in reversed(lines) if line.startswith("#")), "")
    if last_heading.strip("# ") == HEADING:
        return [f"- {rule}"]
    gap = [""] if lines and lines[-1].strip() else []
    return [*gap, f"## {HEADING}", "", f"- {rule}"]


def patch(path: str, text: str | None, rule: str, line_end: str = "\n") -> str:
    """Build the patch. `path` is relative to the repository's top. `text` is None if the file is new."""
    lines = split_lines(text or "")
    added = [f"+{line}{line_end}" for line in added_lines(text or "", rule)]
    if not text:
        hunk = [f"@@ -0,0 +1,{len(added)} @@\n"]
    else:
        start = max(len(lines), 2)  # git would anchor a hunk at line 1 to the top of the file too
        hunk = [f"@@ -{start},1 +{start},{len(added) + 1} @@\n"]
        if text.endswith("\n"):
            hunk.append(f" {lines[-1]}{line_end}")
        else:
            hunk += [f"-{lines[-1]}\n", "\\ No newline at end of file\n", f"+{lines[-1]}{line_end}"]
    old, new = (_quoted(f"{side}/{path}") for side in "ab")
    before = "new file mode 100644\n--- /dev/null" if text is None else f"--- {old}"
    return "".join([f"diff --git {old} {new}\n{before}\n+++ {new}\n", *hunk, *added])


def _quoted(path: str) -> str:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return path if escaped == path and " " not in path else f'"{escaped}"'
