"""Filling in a page's forms as a browser without JavaScript does, through Django's test client."""

from collections import defaultdict
from dataclasses import dataclass, field
from html.parser import HTMLParser

TYPED_INPUTS = ("text", "search", "number", "email", "url")


@dataclass
class Form:
    action: str = ""
    posts: bool = False
    values: list = field(default_factory=list)  # (name, value), as they would be sent untouched
    buttons: list = field(default_factory=list)  # their attributes, with their words under "text"
    choices: list = field(default_factory=list)  # (name, value) of each checkbox and radio button
    typed: list = field(default_factory=list)  # the names of the fields that a person can type into

    @property
    def fields(self):
        return dict(self.values)


class Forms(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.here = response.request["PATH_INFO"]
        self.forms = []
        self.by_id = defaultdict(Form)  # a field may name a form that comes later
        self.around = None
        self.inside = None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.around = self.by_id[given["id"]] if "id" in given else Form()
            self.around.action = given.get("action") or self.here
            self.around.posts = given.get("method") == "post"
            self.forms.append(self.around)
        form = self.by_id[given["form"]] if "form" in given else self.around
        if tag not in ("input", "button", "textarea") or form is None:
            return
        is_typed = tag == "textarea" or (tag == "input" and given.get("type", "text") in TYPED_INPUTS)
        if is_typed and "name" in given:
            form.typed.append(given["name"])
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
        if tag == "form":
            self.around = None

    @property
    def posting(self):
        return [form for form in self.forms if form.posts]

    def posting_to(self, action):
        """What the first such form would send, untouched and with no button."""
        return next(form.fields for form in self.posting if form.action == action)


def press(client, page, label, *, choose=(), enter=False, **typed):
    """Press the first button with these words, or Enter in its form. `choose` has the values to tick."""
    form, button = next(
        (form, button) for form in Forms(page).forms for button in form.buttons if label in button["text"]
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
