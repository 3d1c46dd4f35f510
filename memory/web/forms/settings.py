"""The forms that change an agent's settings."""

from django import forms

from memory.models import Policy, User
from memory.web.forms.fields import limit_field, split_commas


class PolicyForm(forms.Form):
    policy = forms.TypedChoiceField(choices=Policy.choices, coerce=Policy)


class StewardshipForm(PolicyForm):
    owner = forms.ModelChoiceField(User.objects.filter(is_active=True), required=False)
    labels = forms.CharField(required=False)

    def clean_labels(self) -> list[str]:
        return split_commas(self.cleaned_data["labels"])


class SettingForm(forms.Form):
    replacing = forms.CharField(required=False)  # what the person has agreed to replace


class LimitForm(SettingForm):
    limit = limit_field(required=True)


class AutoConsolidateForm(SettingForm):
    ticks = forms.IntegerField(min_value=0, max_value=1_000)
