"""Pagination for the API's lists."""

from collections.abc import Callable
from typing import Any

from ninja import Field, Schema
from ninja.pagination import LimitOffsetPagination


class Paging(LimitOffsetPagination):
    """ninja's pagination with our limits. `describe` turns each row into the JSON that the commands print."""

    class Input(Schema):
        limit: int = Field(50, ge=1, le=200)
        offset: int = Field(0, ge=0, le=1_000_000_000)

    def __init__(
        self, describe: Callable[[Any], dict[str, object]], prepare: Callable[[list[Any]], None] | None = None
    ) -> None:
        """`prepare` loads in bulk what `describe` needs for the rows of one page."""
        super().__init__(max_limit=200)
        self.describe = describe
        self.prepare = prepare

    def paginate_queryset(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        page = super().paginate_queryset(*args, **kwargs)
        rows = list(page["items"])
        if self.prepare:
            self.prepare(rows)
        return {"items": [self.describe(row) for row in rows], "count": page["count"]}
