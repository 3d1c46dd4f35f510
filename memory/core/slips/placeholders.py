"""Stand-ins such as "... (rest unchanged)". Stored as they are, they would erase what they stand for."""

import re
from collections.abc import Iterator

from memory.core.errors import InvalidInput
from memory.core.markdown.blocks import LineKind
from memory.core.markdown.lines import is_fact
from memory.core.markdown.outline import outline
from memory.core.messages import quoted

_LONGEST = 120
_ELLIPSIS = r"(?:\.\.\.|…)"
_AS_IT_WAS = re.compile(
    r"\b(?:unchanged|unmodified|omitted|truncated|no changes?|(?:same )?as (?:before|above|is)|the same|"
    r"(?:rest|remainder) of|the rest|(?:existing|previous|remaining|other|more) "
    r"(?:\w+ )?(?:content|memory|facts|lines|sections|entries|items|notes))\b"
)
# With only these words besides, a line says nothing about the world.
_ABOUT_THE_TEXT = re.compile(
    r"\b(?:\d+|all|and|are|above|below|brevity|content|else|entries|everything|existing|facts?|file|for|goes|"
    r"here|is|items?|keep|kept|left|lines?|list|memory|notes?|of|others?|previous|remain(?:s|ing|der)?|rest|"
    r"same|sections?|stays?|text|the|working)\b"
)
_SET_APART = re.compile(rf"(?:\[.*\]|[(（].*[)）]|<!--.*-->|<.*>){_ELLIPSIS}?|{_ELLIPSIS}.*")
_ELIDED = re.compile(
    rf"[\[(（<!\- ]*{_ELLIPSIS}(?:[ .…]*[(（\[].*[)）\]]|.*{_ELLIPSIS}[\])）\-> ]*|[ .…\])）]*)"
)
_REMARK_AT_THE_END = re.compile(rf"(?:[(\[][^()\[\]]*[)\]]|{_ELLIPSIS}.*)$")


def refuse_in_whole_text(text: str, current: str) -> None:
    """A line that only might be a stand-in is refused if the text also leaves out facts."""
    old, new = outline(current), outline(text)
    left_out = None
    for line, is_certain in _stand_ins(text, current):
        if left_out is None:
            sent = set(new.wordings)
            left_out = sum(
                is_fact(old.lines[index]) and old.wordings[index] not in sent for index in old.written
            )
        if is_certain or left_out > 1:
            raise InvalidInput(
                f"{quoted(line)} stands in for lines that are not in `content`, and would replace them. "
                "Nothing was written. Send every line that is to stay, or change only a part with "
                "edit_working_memory."
            )


def refuse_in_part(text: str, argument: str, current: str) -> None:
    for line, is_certain in _stand_ins(text, current):
        # A part may be one word, such as the "unchanged" that replaces a status.
        if is_certain and (" " in line.strip() or argument != "new"):
            raise InvalidInput(
                f"{quoted(line)} stands in for lines that are not in `{argument}`. Nothing was written. "
                f"Send `{argument}` again with those lines written out, or without that one."
            )


def _stand_ins(text: str, current: str) -> Iterator[tuple[str, bool]]:
    """Each new line that may be a stand-in, with whether it can be nothing else."""
    shape = outline(text)
    known = set(current.split("\n"))
    for index in shape.written:
        line = shape.lines[index]
        if line in known or len(line) > _LONGEST or shape.in_code(index):
            continue
        said = shape.contents[index].strip("*_ ").casefold()
        is_heading = shape.kinds[index] is LineKind.HEADING
        if not is_heading and _says_only_as_it_was(said):
            # "unchanged" may be the value of the item above it.
            is_value = " " not in said and shape.indents[index] > 0
            yield line, not is_value
        elif _SET_APART.fullmatch(said) and _AS_IT_WAS.search(said):
            yield line, bool(re.search(_ELLIPSIS, said))
        elif _ELIDED.fullmatch(said) or _ends_in_stand_in(said, is_heading=is_heading):
            yield line, False


def _ends_in_stand_in(said: str, *, is_heading: bool) -> bool:
    """Such as "## Key Facts (unchanged)". After a fact, "(unchanged)" is part of the fact."""
    remark = _REMARK_AT_THE_END.search(said)
    if remark is None or not _says_only_as_it_was(remark[0]):
        return False
    return is_heading or bool(re.search(_ELLIPSIS, remark[0]))


def _says_only_as_it_was(said: str) -> bool:
    rest, count = _AS_IT_WAS.subn("", said)
    return count > 0 and not re.search(r"\w", _ABOUT_THE_TEXT.sub("", rest))
