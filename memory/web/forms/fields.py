"""Fields that several forms use."""

from typing import Any

from django import forms

from memory.core import limits
from memory.core.buffer.kinds import BufferType, Priority
from memory.core.runtimes.cut_modes import View


class TextField(forms.Field):
    """A text taken exactly as it was typed. It may be empty, but a request that lacks it is refused."""

    widget = forms.Textarea

    def validate(self, value: str | None) -> None:
        if value is None and self.required:
            raise forms.ValidationError("This field is missing from the request. Reload the page.")


class ListField(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: list[str] | None) -> list[str]:
        return value or []


def choice(values: type[BufferType | Priority | View], **options: Any) -> forms.TypedChoiceField:
    choices = [(value.value, value.capitalize()) for value in values]
    return forms.TypedChoiceField(choices=choices, coerce=values, required=False, **options)


def limit_field(*, required: bool) -> forms.IntegerField:
    return forms.IntegerField(min_value=1, max_value=limits.MEMORY_TOKENS, required=required)


def split_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
