"""The columns of a table, and what becomes of its rows when those change."""

import re

_CELL_BORDER = re.compile(r"(?<!\\)\|")


def share_columns(old: str, new: str) -> bool:
    """Whether two header rows share at least half the columns of the narrower one."""
    before, after = set(_columns(old)), set(_columns(new))
    return 2 * len(before & after) >= min(len(before), len(after))


def shifts_columns(old: str, new: str) -> bool:
    """Whether a row written for one header would be misread under the other. Renaming a column is fine."""
    before, after = _columns(old), _columns(new)
    if len(before) != len(after):
        return True
    return any(was != now and (was in after or now in before) for was, now in zip(before, after, strict=True))


def refitted(row: str, old: str, new: str) -> str | None:
    """A row written for the header row `old`, with its cells moved to the same columns of `new`.

    A new column gets an empty cell. None if a cell has no column to go to, or two columns have one name.
    """
    before, after = _columns(old), _columns(new)
    if len(set(before)) < len(before) or len(set(after)) < len(after):
        return None
    cells = _cells(row)
    by_column = dict(zip(before, cells, strict=False))
    if any(cells[len(before) :]) or any(cell for column, cell in by_column.items() if column not in after):
        return None
    indent = new[: len(new) - len(new.lstrip())]
    return f"{indent}| {' | '.join(by_column.get(column, '') for column in after)} |"


def _columns(header: str) -> list[str]:
    return [cell.strip(" \t*_`").casefold() for cell in _cells(header)]


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in _CELL_BORDER.split(row.strip().removeprefix("|").removesuffix("|"))]
