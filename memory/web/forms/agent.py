"""The forms on an agent's own pages."""

import re
from collections.abc import Mapping

from django import forms

from memory.core.buffer.kinds import BufferType, Priority
from memory.core.merge.clashes import Side
from memory.core.runtimes.cut_modes import View
from memory.services.receipts import Attempt
from memory.services.writes.drafts import Draft
from memory.web.forms.fields import TextField, choice, limit_field, split_commas


def chosen_sides(sent: Mapping[str, object]) -> dict[str, Side]:
    """The resolver's choices, by each clash's key."""
    return {
        name.removeprefix("side-"): Side(str(value))
        for name, value in sent.items()
        if name.startswith("side-") and value in tuple(Side)
    }


def sections_in_order(sent: Mapping[str, object]) -> list[int]:
    """The indexes of the sections that the person numbered, sorted by those numbers."""
    numbered = [
        (int(str(value)), int(name.removeprefix("place-")))
        for name, value in sent.items()
        if re.fullmatch(r"place-(0|[1-9][0-9]{0,5})", name) and re.fullmatch(r"[0-9]{1,9}", str(value))
    ]
    return [place for _, place in sorted(numbered)]


class SaveForm(forms.Form):
    content = TextField(label="Memory")
    version = forms.CharField(required=False)
    base_text = TextField(required=False)
    note = forms.CharField(required=False)
    resolve = forms.BooleanField(required=False)
    draft_id = forms.UUIDField(required=False)
    attempt_id = forms.UUIDField(required=False)

    def draft(self) -> Draft:
        sent = self.cleaned_data
        ids = sent["draft_id"], sent["attempt_id"]
        return Draft(
            text=sent["content"],
            base_version=sent["version"],
            sent_text=sent["base_text"],
            sides=self.sides(),
            note=sent["note"],
            attempt=Attempt(*ids) if all(ids) else None,
        )

    def sides(self) -> dict[str, Side]:
        """They count only if the resolver was on the page."""
        return chosen_sides(self.data) if self.cleaned_data["resolve"] else {}


class MergeOrphanForm(forms.Form):
    into = forms.IntegerField(label="The memory to merge into")
    archive = forms.BooleanField(required=False)


class PulseForm(forms.Form):
    version = forms.CharField(required=False)
    draft_id = forms.UUIDField(required=False)


class PreviewForm(forms.Form):
    content = TextField(required=False)
    limit = limit_field(required=False)
    view = choice(View, empty_value=None)
    session = forms.CharField(required=False)
    query = forms.CharField(required=False)
    ages = forms.BooleanField(required=False)


class TemplateForm(forms.Form):
    template = TextField()
    version = forms.CharField(required=False)
    default = forms.BooleanField(required=False)


class ScopeForm(forms.Form):
    """Which buffer the page shows, and which of its items."""

    session = forms.CharField(required=False)
    type = choice(BufferType, empty_value=None)
    tag = forms.CharField(required=False)


class ItemForm(forms.Form):
    item_content = forms.CharField(label="Item")
    buffer_type = choice(BufferType, empty_value=BufferType.EPISODIC)
    priority = choice(Priority, empty_value=Priority.NORMAL)
    tags = forms.CharField(required=False)

    def clean_tags(self) -> list[str]:
        return split_commas(self.cleaned_data["tags"])


class CompareForm(forms.Form):
    old = forms.IntegerField(min_value=0, max_value=2**31 - 1, label="Older version")
    new = forms.IntegerField(min_value=1, max_value=2**31 - 1, label="Newer version")
