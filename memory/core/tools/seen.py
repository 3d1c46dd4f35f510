"""What a caller has seen of a memory. An update is merged against that, so it removes no unseen line.

We cannot see a model's context. Clients clear it, share one session between windows, and shorten long output.
So we keep a few copies for each caller, any of which its model may hold, and infer from an update's text
which copy it was based on. When in doubt, we choose the copy that keeps more lines. A caller with no copy can
remove nothing.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

from memory.core.markdown import similarity
from memory.core.markdown.outline import outline
from memory.core.merge.three_way import merge, overlaid
from memory.core.prompt.cut import Cut
from memory.core.text import join_lines
from memory.core.tools import delivery

_MOST_COPIES = 8
_MOST_VERSIONS = 20
_MOST_COMPARED = 50
_ONE_EDIT = 2  # the distance of one edit: one line removed and one added
_HOOK_SECONDS = 24 * 60 * 60  # how long another window may still hold what a hook printed
_ANSWER_SECONDS = 10 * 60  # how long another window's model may still be using an older prompt
_TOGETHER_SECONDS = 5  # no model corrects its own update sooner than this


@dataclass(frozen=True)
class Copy:
    """A text of the memory that the caller's model may hold."""

    text: str
    at: float  # when it was given or sent, in Unix time
    may_be_cut: bool = False  # it was longer than some clients pass on
    from_hook: bool = False
    made_from: str | None = None  # for a text that the caller sent, its base
    unedited: str | None = None  # the text before later edits, which another window may have made
    standing: str = ""  # for a prompt in two parts, the space-separated keys of the standing lines
    repeated: str = ""  # the keys of the standing lines that the recalled part repeats

    def changed_by(self, change: Callable[[str], str]) -> "Copy":
        return replace(
            self,
            text=change(self.text),
            made_from=self.made_from and change(self.made_from),
            unedited=self.unedited and change(self.unedited),
        )

    def together_with(self, cut: Cut, text: str, at: float) -> "Copy":
        unedited = None if self.unedited is None else delivery.together_with(self.unedited, cut, text)
        return Copy(delivery.together_with(self.text, cut, text), at, self.may_be_cut, unedited=unedited)

    def edits_undone_in(self, text: str) -> str:
        return text if self.unedited is None else overlaid(self.text, self.unedited, text)


@dataclass(frozen=True)
class Base:
    """What an update was made from."""

    text: str
    copy: Copy | None = None
    sent_together: bool = False  # sent in parallel with the update in `copy`, and so unaware of it


@dataclass(frozen=True)
class Seen:
    copies: tuple[Copy, ...] = ()  # the oldest first
    unread_versions: tuple[str, ...] = ()  # named in an answer that did not give their whole text
    edited_at: float = 0  # the last edit in this turn, in Unix time
    was_given_more: bool = False  # the caller saw text that the fields above do not record. Not stored
    before_reconnecting: tuple[Copy, ...] = ()  # other connections' copies, which only keep lines. Not stored

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Seen":
        names = {field.name for field in fields(Copy)}
        copies = tuple(
            Copy(**{name: copy[name] for name in names & copy.keys()}) for copy in stored.get("copies", ())
        )
        return cls(copies, tuple(stored.get("unread_versions", ())), stored.get("edited_at", 0))

    def dump(self) -> dict[str, Any]:
        return {
            "copies": [dict(vars(copy)) for copy in self.copies],
            "unread_versions": list(self.unread_versions),
            "edited_at": self.edited_at,
        }

    def after_read(self, text: str, version: str, *, may_be_cut: bool) -> "Seen":
        read = Copy(text, time.time(), may_be_cut)
        return replace(self, copies=(read,))._told(version, has_it=not may_be_cut)

    def after_unrecorded(self, at: float) -> "Seen":
        """The caller was shown unrecorded text at time `at`, so forget every copy from before then."""
        later = tuple(copy for copy in self.copies if copy.at > at)
        return replace(self, copies=later, was_given_more=not later)

    def after_conflict(self, text: str, version: str, *, may_be_cut: bool) -> "Seen":
        """The earlier copies stay, since the caller may send its update again without looking."""
        given = Copy(text, time.time(), may_be_cut)
        return self._with([*self.copies, given])._told(version, has_it=not may_be_cut)

    def after_prompt(self, text: str, cut: Cut) -> "Seen":
        """The model certainly has this prompt, and may also still have what it was given before."""
        now = time.time()
        standing, repeated = delivery.standing_keys(cut)
        copies = [Copy(delivery.shown_by(cut, text), now, standing=standing, repeated=repeated)]
        if copies[0].text != text:
            copies = [*(copy.together_with(cut, text, now) for copy in self.copies), *copies]
        edited = [copy for copy in self.copies if copy.unedited is not None]
        if edited and now - self.edited_at < _ANSWER_SECONDS:
            # A program asks for the prompt after each call, so this one goes to the window that edited.
            copies = [replace(copy, unedited=edited[-1].edits_undone_in(copy.text)) for copy in copies]
        return self._with(copies)

    def after_search(self, text: str, version: str, found: Cut, *, may_be_cut: bool) -> "Seen":
        """The caller was given some lines, along with the version of the whole memory."""
        given = Copy(delivery.shown_by(found, text), time.time(), may_be_cut)
        seen = self._with([*self.copies, given]) if may_be_cut else self.after_prompt(text, found)
        return seen._told(version, has_it=given.text == text and not may_be_cut)

    def after_hook(self, text: str, cut: Cut, *, may_be_cut: bool) -> "Seen":
        """Any window may have run the hook, so keep the copies that other windows may hold."""
        shown = Copy(delivery.shown_by(cut, text), time.time(), may_be_cut, from_hook=True)
        recent = [copy for copy in self.copies if copy.at > shown.at - _HOOK_SECONDS]
        return self._with([*recent, shown])

    def after_update(self, sent: str, base: Base | None, text: str, version: str) -> "Seen":
        """The caller sent an update. `text` and `version` are those of the file afterwards."""
        used = base.copy if base else None
        if base and used and base.sent_together:
            sent = overlaid(base.text, sent, used.text)
        others = [copy for copy in self.copies if copy.from_hook and copy is not used]
        own = Copy(sent, time.time(), made_from=base.text if base else None)
        if used and used.unedited is not None:
            own = replace(own, unedited=used.edits_undone_in(sent))
        return self._with([*others, own])._told(version, has_it=sent == text)

    def after_edit(self, edit: Callable[[str], str], text: str, version: str) -> "Seen":
        copies = [
            replace(copy.changed_by(edit), unedited=copy.text if copy.unedited is None else copy.unedited)
            for copy in self.copies
        ]
        has_it = bool(copies) and all(copy.text == text and not copy.may_be_cut for copy in copies)
        return replace(self, copies=tuple(copies), edited_at=time.time())._told(version, has_it=has_it)

    def changed_by(self, change: Callable[[str], str]) -> "Seen":
        return replace(self, copies=tuple(copy.changed_by(change) for copy in self.copies))

    def with_hooks(self, hooks: "Seen") -> "Seen":
        """Add to a connection's copies whatever hooks have printed since its latest copy."""
        since = max([time.time() - _HOOK_SECONDS, *(copy.at for copy in self.copies)])
        printed = [copy for copy in hooks.copies if copy.from_hook and copy.at > since]
        return self._with([*self.copies, *printed])

    def without_text_of(self, version: str) -> "Seen":
        return self._told(version, has_it=False)

    def has_text_of(self, version: str) -> bool:
        """Whether the caller has a version's text. An answer may have given it only the version's id."""
        return version not in self.unread_versions and not self.was_given_more

    def base_of(self, sent: str) -> Base | None:
        """The text that an update was most likely based on. None if the caller has seen nothing."""
        if not self.copies:
            return None
        copy = self.copies[-1]
        if len(self.copies) > 1:
            copy = min(reversed(self.copies), key=lambda each: _distance(each.text, sent))
        if copy.made_from is not None and _sent_together(copy.made_from, copy, sent):
            return Base(_with_known_edits(copy.made_from, copy, sent), copy, sent_together=True)
        text = _with_known_edits(copy.text, copy, sent)
        if copy.may_be_cut:
            text = delivery.proven_by(sent, text)
        if copy.standing:
            text = delivery.parts_returned_in(sent, text, copy.standing, copy.repeated)
        if copy.from_hook:  # it may be another window's, so also check the copies that fit almost as well
            farthest = _distance(copy.text, sent)[0] + _ONE_EDIT
            for other in (*self.copies, *self.before_reconnecting):
                if other is not copy and _distance(other.text, sent)[0] <= farthest:
                    text = _only_lines_of(text, sent, other.text)
        return Base(text, copy)

    def _with(self, copies: list[Copy]) -> "Seen":
        """Replace the copies. Of several with the same text, only the latest is kept."""
        latest = {copy.text: copy for copy in copies}
        kept = [copy for copy in copies if latest[copy.text] is copy]
        return replace(self, copies=tuple(kept[-_MOST_COPIES:]))

    def _told(self, version: str, *, has_it: bool) -> "Seen":
        """Record that an answer named this version. `has_it` says whether the caller has its whole text."""
        others = [each for each in self.unread_versions if each != version]
        versions = others if has_it else [*others, version]
        return replace(self, unread_versions=tuple(versions[-_MOST_VERSIONS:]))


def _wordings(text: str) -> Counter[str]:
    return Counter(filter(None, outline(text).wordings))


def _distance(copy: str, sent: str) -> tuple[int, int]:
    """How many lines an update would have changed in a copy, and as a tie-break, how many it added."""
    had, has = _wordings(copy), _wordings(sent)
    added = (has - had).total()
    return 2 * added + had.total() - has.total(), added


def _with_known_edits(base: str, copy: Copy, sent: str) -> str:
    """`base` without the edits that `sent` shows no sign of, so that the merge keeps them."""
    if copy.unedited is None:
        return base
    before, after, has = _wordings(copy.unedited), _wordings(copy.text), _wordings(sent)
    if (before - after) & (has - after):  # `sent` still has a line that an edit removed
        return copy.edits_undone_in(base)
    unknown = after - before - (has - before)
    shape = outline(base)
    surplus = unknown & (_wordings(base) - has)
    kept = []
    for line, wording in zip(reversed(shape.lines), reversed(shape.wordings), strict=True):
        surplus[wording] -= 1
        if surplus[wording] < 0:
            kept.append(line)
    return base if len(kept) == len(shape.lines) else join_lines(reversed(kept))


def _only_lines_of(text: str, *others: str) -> str:
    """`text` without the lines that none of the others has."""
    shape = outline(text)
    known = {"", *(wording for other in others for wording in outline(other).wordings)}
    return join_lines(line for line, said in zip(shape.lines, shape.wordings, strict=True) if said in known)


def _sent_together(base: str, first: Copy, second: str) -> bool:
    """Whether two updates were both made from `base`, and the second is no correction of the first."""
    before = _wordings(base)
    after_first = _wordings(first.text)
    after_second = _wordings(second)
    if after_second == before or _distance(base, second) >= _distance(first.text, second):
        return False
    hurried = time.time() - first.at < _TOGETHER_SECONDS
    taken_back = list(after_first - before - after_second)[:_MOST_COMPARED]
    for line in list(after_second - before - after_first)[:_MOST_COMPARED]:
        for earlier in taken_back:
            if similarity.same_key(earlier, line) or (not hurried and similarity.relatedness(earlier, line)):
                return False
    return not merge(base, second, first.text).clashes
