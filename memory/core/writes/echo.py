"""Parts of a prompt that a model sends back as if they were memory."""

from memory.core.prompt.cut import HEADING, is_warning
from memory.core.text import split_lines


def without_echo(sent: str, current: str) -> str:
    """`sent` without what a cut prompt put around the memory, should the caller have copied that too."""
    if "truncated" not in sent and "…" not in sent:
        return sent
    lines, present = sent.split("\n"), set(split_lines(current))
    unsent = present.difference(lines)

    def is_echo(line: str) -> bool:
        is_fragment = (
            len(line) > 20 and line.endswith("…") and any(each.startswith(line[:-1]) for each in unsent)
        )
        return line not in present and (is_warning(line) or is_fragment)

    kept = [line for line in lines if not is_echo(line)]
    if len(kept) < len(lines) and kept[:1] == [HEADING] and HEADING not in present:
        del kept[0]
    return "\n".join(kept)
