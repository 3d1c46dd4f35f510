"""Filling in a page's forms as a browser without JavaScript does, through Django's test client."""

from dataclasses import dataclass, field
from html.parser import HTMLParser


@dataclass
class Form:
    action: str
    values: list = field(default_factory=list)  # (name, value), as they would be sent untouched
    buttons: list = field(default_factory=list)  # their attributes, with their words under "text"
    choices: list = field(default_factory=list)  # (name, value) of each checkbox and radio button


class _Forms(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.here = response.request["PATH_INFO"]
        self.forms = []
        self.by_id = {}
        self.inside = None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append(Form(given.get("action") or self.here))
            self.by_id[given.get("id")] = self.forms[-1]
        if tag not in ("input", "button", "textarea") or not self.forms:
            return
        form = self.by_id.get(given.get("form", ""), self.forms[-1])
        if tag == "button" and given.get("type") == "submit":
            self.inside = given | {"text": ""}
            form.buttons.append(self.inside)
        elif tag == "textarea":
            self.inside = given | {"text": "", "of": form}
        elif tag == "input" and "name" in given:
            is_choice = given.get("type") in ("checkbox", "radio") and "checked" not in given
            (form.choices if is_choice else form.values).append((given["name"], given.get("value") or ""))

    def handle_data(self, data):
        if self.inside:
            self.inside["text"] += data

    def handle_endtag(self, tag):
        if tag == "textarea" and self.inside and "name" in self.inside:
            self.inside["of"].values.append((self.inside["name"], self.inside["text"].removeprefix("\n")))
        if tag in ("button", "textarea"):
            self.inside = None


def press(client, page, label, *, choose=(), enter=False, **typed):
    """Press the first button with these words, or Enter in its form. `choose` has the values to tick."""
    form, button = next(
        (form, button) for form in _Forms(page).forms for button in form.buttons if label in button["text"]
    )
    button = form.buttons[0] if enter else button
    chosen = [(name, value) for name, value in form.choices if value in choose]
    assert {value for _, value in chosen} == set(choose), form.choices
    pressed = [(button["name"], button.get("value") or "")] if "name" in button else []
    sent = {name: [value] for name, value in typed.items()}
    for name, value in (*form.values, *chosen, *pressed):
        if name not in typed:
            sent.setdefault(name, []).append(value)
    return client.post(button.get("formaction") or form.action, sent, follow=True)
