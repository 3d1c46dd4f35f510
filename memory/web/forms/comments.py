"""The form for comments and replies."""

from typing import Any

from django import forms
from django.contrib import messages

from memory.services import lookups
from memory.services.review.comments import Typed
from memory.web.forms.fields import ListField


class CommentsForm(forms.Form):
    text = forms.CharField(required=False, label="Comment")
    thread = ListField(required=False)  # one for each reply, in the same order
    reply = ListField(required=False)
    resolve = forms.CharField(required=False)

    def clean(self) -> dict[str, Any]:
        sent = self.cleaned_data
        replies = zip(sent["thread"], sent["reply"], strict=False)
        typed = Typed(
            sent.get("text", ""),
            {lookups.row_id(thread): text for thread, text in replies if text.strip()},
            lookups.row_id(sent["resolve"]) if sent.get("resolve") else None,
        )
        return {"typed": typed}


def confirmation(typed: Typed) -> tuple[int, str]:
    """The level and the text of the message that says what was posted."""
    if not typed:
        return messages.WARNING, "Nothing was posted. Type a comment first."
    done = {
        "Posted your comment.": typed.comment,
        "Posted your reply.": typed.replies,
        "Resolved the thread.": typed.resolves,
    }
    return messages.SUCCESS, " ".join(sentence for sentence, happened in done.items() if happened)
