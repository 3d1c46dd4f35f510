"""The forms with which a reviewer decides."""

import re

from django import forms
from django.http import QueryDict

from memory.services.review.inbox import Moment
from memory.web.forms.fields import ListField


class EntryForm(forms.Form):
    """The fields that apply to all the files of an inbox entry."""

    reason = forms.CharField(required=False)
    revert_all = forms.BooleanField(required=False)
    not_shown = forms.CharField(required=False)

    def clean_not_shown(self) -> dict[int, int]:
        """The latest version of each memory that the entry left out, sent as "id:number"."""
        found = re.findall(r"\b([0-9]{1,15}):([0-9]{1,9})\b", self.cleaned_data["not_shown"])
        return {int(memory_id): int(number) for memory_id, number in found}


class SignOffForm(forms.Form):
    """The decision on one memory. An inbox entry has one for each file, told apart by their prefixes."""

    memory = forms.CharField(required=False, strip=False)
    since = forms.IntegerField(min_value=0, max_value=2**31 - 1)
    number = forms.IntegerField(min_value=1, max_value=2**31 - 1)
    accepted = forms.CharField(required=False)
    revert = ListField(required=False)

    @classmethod
    def for_each_memory(cls, sent: QueryDict) -> list["SignOffForm"]:
        return [cls(sent, prefix=prefix) for prefix in dict.fromkeys(sent.getlist("prefix"))]


class BulkApprovalForm(forms.Form):
    proposal = ListField(required=False)

    def clean_proposal(self) -> dict[int, str]:
        """The version of each proposal that the reviewer saw, sent as "id:version"."""
        found = [re.fullmatch(r"([0-9]{1,18}):(\w+)", each) for each in self.cleaned_data["proposal"]]
        if not all(found):
            raise forms.ValidationError("The selection is damaged. Reload the page.")
        return {int(each[1]): each[2] for each in found if each}


class NewsForm(forms.Form):
    after = forms.RegexField(r"^[0-9]{1,18}(-[0-9]{1,18}){3}\Z")
    shown = forms.IntegerField(required=False)

    def clean_after(self) -> Moment:
        return Moment(*map(int, self.cleaned_data["after"].split("-")))


class PinForm(forms.Form):
    number = forms.IntegerField()
    version = forms.CharField()
