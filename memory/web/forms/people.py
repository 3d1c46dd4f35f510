"""The forms for accounts, roles and tokens."""

from django import forms
from django.contrib.auth.models import Group

from memory.models import Role, User
from memory.web.forms.fields import split_commas


class LoginForm(forms.Form):
    username = forms.CharField(max_length=150, label="Name")
    password = forms.CharField(strip=False, max_length=1000)


class RoleScopeForm(forms.Form):
    """The agents that a role is for. A page must choose. A post with no `scope` field means all agents."""

    scope = forms.CharField(required=False, label="On which agents")
    agent = forms.CharField(required=False)
    label = forms.CharField(required=False)

    def clean(self) -> None:
        values = self.cleaned_data
        if "scope" not in self.data or not values.get("role") or self.errors:
            return
        scope = values["scope"]
        # The page hides the fields that the choice does not need, but still sends what was typed in them.
        for name in {"agent", "label"} - {scope}:
            values[name] = ""
        if scope not in ("all", "agent", "label"):
            self.add_error("scope", "Choose which agents the role is for.")
        elif scope != "all" and not values[scope]:
            self.add_error(scope, f"Name the {scope} that the role is for.")


class InviteForm(RoleScopeForm):
    username = forms.CharField(label="Name")
    role = forms.TypedChoiceField(
        choices=Role.choices, coerce=lambda value: Role(int(value)), empty_value=None, required=False
    )


class GrantForm(RoleScopeForm):
    holder = forms.CharField()
    role = forms.TypedChoiceField(choices=Role.choices, coerce=lambda value: Role(int(value)))

    def clean_holder(self) -> User | Group:
        kind, _, name = self.cleaned_data["holder"].partition(":")
        found = Group.objects.filter(name=name) if kind == "group" else User.objects.filter(username=name)
        holder = found.first()
        if holder is None:
            raise forms.ValidationError("Choose a person or a group.")
        return holder


class GroupsForm(forms.Form):
    groups = forms.CharField(required=False)

    def clean_groups(self) -> list[str]:
        return split_commas(self.cleaned_data["groups"])


class TokenForm(forms.Form):
    name = forms.CharField(required=False)
    read_only = forms.BooleanField(required=False)
    days = forms.IntegerField(required=False)
