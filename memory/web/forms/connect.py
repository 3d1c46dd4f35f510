"""The choices on the Connect tab."""

from django import forms

from memory.web.presenters.clients import CLIENTS


class ClientForm(forms.Form):
    """Which set-up the Connect tab shows."""

    client = forms.ChoiceField(choices=[(name, each.title) for name, each in CLIENTS.items()], required=False)
    machine = forms.ChoiceField(choices=[("this", "this"), ("another", "another")], required=False)
    system = forms.ChoiceField(choices=[("posix", "posix"), ("windows", "windows")], required=False)
    buffer = forms.BooleanField(required=False)


class ClientWithSecretForm(ClientForm):
    secret = forms.RegexField(r"\Awm_[0-9a-f]+\Z", max_length=100)
