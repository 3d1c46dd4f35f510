"""The rows of a tidy-up as a reviewer sees them: each with its reason, and every line that it touches."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from memory.core.findings.secrets import masked_below_labels
from memory.core.markdown.outline import outline
from memory.core.merge import operations
from memory.core.merge.operations import Operation
from memory.models import MemoryRecord
from memory.services.history import lines

Numbered = list[tuple[int, str]]


@dataclass(frozen=True)
class Row:
    id: str  # the value of its tick
    operation: Operation
    path: str  # what its first line stands under
    lines: Numbered
    staying: Numbered  # the lines that it relies on
    destination: str  # the heading to which its lines move
    touches_a_persons_line: bool


def row_id(place: int) -> str:
    return f"row-{place + 1}"


def of(memory: MemoryRecord, text: str, by_place: Mapping[int, Operation]) -> list[Row]:
    """`by_place` has operations on `text`, by their place in their tidy-up."""
    shape = outline(text)
    touched = {at: operations.touched(text, each, memory.layout) for at, each in by_place.items()}
    keys = {number: shape.fact_keys.get(number - 1, "") for each in touched.values() for number in each}
    persons = set(lines.by_a_person(memory, set(keys.values()))) if keys else set()

    def numbered(numbers: Iterable[int]) -> Numbered:
        return [(number, masked_below_labels(shape.lines[number - 1], [text])) for number in numbers]

    return [
        Row(
            id=row_id(at),
            operation=operation,
            path=shape.path_label(operation.lines[0] - 1),
            lines=numbered(touched[at]),
            staying=numbered(operation.relies_on),
            destination=shape.title(operation.under - 1) if operation.under else "",
            touches_a_persons_line=any(keys[number] in persons for number in touched[at]),
        )
        for at, operation in by_place.items()
    ]
