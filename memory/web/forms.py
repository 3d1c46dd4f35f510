"""The shapes of what the pages send. The rules about it are in the services."""

import re
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.db.models import TextChoices

from memory.core import limits
from memory.core.buffer import BufferType, Priority
from memory.core.merge import Side
from memory.core.snapshot import View
from memory.core.text import check_size, decode
from memory.models import Policy, Role, User
from memory.services.fleet import Order, Shelf


class TextField(forms.Field):
    """A text taken exactly as it was typed. It may be empty, but a request that lacks it is refused."""

    widget = forms.Textarea

    def validate(self, value: str | None) -> None:
        if value is None and self.required:
            raise forms.ValidationError("The request does not have it. Reload the page.")


def _choice(values: type[BufferType | Priority | View], **options: Any) -> forms.TypedChoiceField:
    choices = [(value.value, value.capitalize()) for value in values]
    return forms.TypedChoiceField(choices=choices, coerce=values, required=False, **options)


def _budget(*, required: bool) -> forms.IntegerField:
    return forms.IntegerField(min_value=1, max_value=limits.BUDGET_TOKENS, required=required)


class FleetForm(forms.Form):
    q = forms.CharField(label="Search", required=False)
    shelf = forms.TypedChoiceField(
        choices=Shelf.choices, coerce=Shelf, empty_value=Shelf.ACTIVE, required=False
    )
    sort = forms.TypedChoiceField(
        choices=Order.choices, coerce=Order, empty_value=Order.ATTENTION, required=False
    )


class Start(TextChoices):
    DEFAULT = "default"
    TEMPLATE = "template"
    COPY = "copy"
    UPLOAD = "upload"


class CreateForm(forms.Form):
    agent_id = forms.CharField(label="Id")
    name = forms.CharField(required=False, max_length=200)
    start = forms.ChoiceField(choices=Start.choices, required=False)
    template = TextField(required=False)
    original = forms.CharField(required=False)
    upload = forms.FileField(required=False, allow_empty_file=True)

    def clean(self) -> None:
        needs = {
            Start.TEMPLATE: ("template", "Write the template, or start from the default one."),
            Start.COPY: ("original", "Name the agent to copy."),
            Start.UPLOAD: ("upload", "Choose a markdown file."),
        }
        if need := needs.get(self.cleaned_data.get("start", "")):
            field, message = need
            if not self.cleaned_data.get(field):
                self.add_error(field, message)

    def uploaded_text(self) -> str:
        upload = self.cleaned_data["upload"]
        check_size(upload.size, "The file")
        return decode(upload.read(), "The file").text


class SaveForm(forms.Form):
    content = TextField(label="Memory")
    version = forms.CharField(required=False)
    base_text = TextField(required=False)
    note = forms.CharField(required=False)
    resolve = forms.BooleanField(required=False)

    def decisions(self) -> dict[str, Side]:
        """The resolver's choices. They count only when its own button is pressed."""
        sides = {side.value: side for side in Side}
        chosen = {name[5:]: sides.get(value) for name, value in self.data.items() if name.startswith("side-")}
        return {key: side for key, side in chosen.items() if side and self.cleaned_data["resolve"]}


class PreviewForm(forms.Form):
    content = TextField(required=False)
    budget = _budget(required=False)
    view = _choice(View, empty_value=None)
    session = forms.CharField(required=False)


class BudgetForm(forms.Form):
    new_budget = _budget(required=True)


class TemplateForm(forms.Form):
    template = TextField()
    version = forms.CharField(required=False)


class ScopeForm(forms.Form):
    """Which buffer the page shows, and which of its items."""

    session = forms.CharField(required=False)
    type = _choice(BufferType, empty_value=None)
    tag = forms.CharField(required=False)


class ItemForm(forms.Form):
    item_content = forms.CharField(label="Item")
    buffer_type = _choice(BufferType, empty_value=BufferType.EPISODIC)
    priority = _choice(Priority, empty_value=Priority.NORMAL)
    tags = forms.CharField(required=False)

    def clean_tags(self) -> list[str]:
        return _split(self.cleaned_data["tags"])


class CompareForm(forms.Form):
    old = forms.IntegerField(min_value=0, max_value=2**31 - 1, label="Older version")
    new = forms.IntegerField(min_value=1, max_value=2**31 - 1, label="Newer version")


class TokenForm(forms.Form):
    name = forms.CharField(required=False)
    read_only = forms.BooleanField(required=False)
    days = forms.IntegerField(required=False)


class AutoConsolidateForm(forms.Form):
    ticks = forms.IntegerField(min_value=0, max_value=1_000)


class LoginForm(forms.Form):
    username = forms.CharField(max_length=150, label="Name")
    password = forms.CharField(strip=False, max_length=1000)


class ListField(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: list[str] | None) -> list[str]:
        return value or []


class DecisionForm(forms.Form):
    version = forms.CharField()
    edited = TextField(required=False)
    revert = ListField(required=False)
    reason = forms.CharField(required=False)


class SignOffForm(forms.Form):
    since = forms.IntegerField(min_value=1, max_value=2**31 - 1)
    number = forms.IntegerField(min_value=1, max_value=2**31 - 1)
    revert = ListField(required=False)
    reason = forms.CharField(required=False)


class SelectionForm(forms.Form):
    seen = ListField(label="Agents", error_messages={"required": "Select at least one agent."})

    def clean_seen(self) -> list[tuple[int, int]]:
        pairs = [re.fullmatch(r"([0-9]{1,15}):([0-9]{1,9})", value) for value in self.cleaned_data["seen"]]
        return [(int(pair[1]), int(pair[2])) for pair in pairs if pair]


class PinForm(forms.Form):
    number = forms.IntegerField()
    version = forms.CharField()


class StewardshipForm(forms.Form):
    policy = forms.TypedChoiceField(choices=Policy.choices, coerce=Policy)
    owner = forms.ModelChoiceField(User.objects.filter(is_active=True), required=False)
    labels = forms.CharField(required=False)

    def clean_labels(self) -> list[str]:
        return _split(self.cleaned_data["labels"])


class InviteForm(forms.Form):
    username = forms.CharField(label="Name")
    role = forms.TypedChoiceField(
        choices=Role.choices, coerce=lambda value: Role(int(value)), empty_value=None, required=False
    )


class GrantForm(forms.Form):
    holder = forms.CharField()
    role = forms.TypedChoiceField(choices=Role.choices, coerce=lambda value: Role(int(value)))
    agent = forms.CharField(required=False)
    label = forms.CharField(required=False)

    def clean_holder(self) -> User | Group:
        kind, _, name = self.cleaned_data["holder"].partition(":")
        holder = (
            Group.objects.filter(name=name).first()
            if kind == "group"
            else User.objects.filter(username=name).first()
        )
        if holder is None:
            raise forms.ValidationError("Choose a person or a group.")
        return holder


class GroupsForm(forms.Form):
    groups = forms.CharField(required=False)

    def clean_groups(self) -> list[str]:
        return _split(self.cleaned_data["groups"])


class BulkPolicyForm(forms.Form):
    policy = forms.TypedChoiceField(choices=Policy.choices, coerce=Policy)
    agents = ListField(required=False)

    def clean_agents(self) -> list[int]:
        return [int(value) for value in self.cleaned_data["agents"] if re.fullmatch("[0-9]{1,15}", value)]


class CorrectionForm(forms.Form):
    phrase = forms.CharField(max_length=500)
    replacement = forms.CharField(required=False, max_length=2000)


class AuditForm(forms.Form):
    person = forms.CharField(required=False)
    agent = forms.CharField(required=False)
    action = forms.CharField(required=False)
    since = forms.DateField(required=False)
    until = forms.DateField(required=False)


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
