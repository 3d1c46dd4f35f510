"""Finds the digests derived from a purged text. Someone could use one to confirm a guess at the text."""

import secrets
from collections.abc import Callable
from typing import Any

from memory.core.findings import changes, checks
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown.equivalence import gist, statement
from memory.core.markdown.layout import ENTRIES, SEPARATOR, Layout
from memory.core.markdown.normalize import meaning, meanings
from memory.core.markdown.outline import outline
from memory.core.prompt.counter import counter_for
from memory.core.text import version_of

Scrub = Callable[[str], str]


class Digests:
    """Collects the digests of the texts before the purge, each with the digest that replaces it."""

    def __init__(self, phrase: str, scrub: Scrub) -> None:
        self._scrub = scrub
        self._lines: set[str] = set()
        self._texts: set[str] = set()
        self.successors: dict[str, str | None] = {}  # None if its subject is purged entirely
        self.facts: set[tuple[str, str]] = set()  # the old and new key of each changed line
        for kind in FindingKind:
            self.successors[_key(kind, phrase)] = None

    def add_text(self, before: str) -> None:
        after = self._scrub(before)
        if after == before or version_of(before) in self._texts:
            return
        self._texts.add(version_of(before))
        self._add_findings(before, after)
        self._add_digest(version_of(before), version_of(after))
        old_keys, new_keys = outline(before).fact_keys, outline(after).fact_keys
        for index, key in old_keys.items():
            if new_keys.get(index) != key:
                self._add_digest(key, new_keys.get(index))
                self.facts.add((key, new_keys.get(index, "")))
        for old, new in zip(before.split("\n"), after.split("\n"), strict=True):
            if old != new and old not in self._lines:
                self._lines.add(old)
                self._add_line(old, new)

    def add_change(self, before: str, after: str) -> None:
        """Collect the keys of findings about a change, which are derived from the texts before and after."""
        new_before, new_after = self._scrub(before), self._scrub(after)
        remaining = [finding.key for finding in changes.mass_deletion(new_before, new_after)]
        for finding in changes.mass_deletion(before, after):
            if finding.key not in remaining:
                self.successors[finding.key] = remaining[0] if remaining else None

    def add_key(self, key: str) -> None:
        """Give a random successor to a key that may be derived from the text in a way that is unknown."""
        self.successors.setdefault(key, version_of(secrets.token_hex()))

    def replaced(self, value: Any) -> Any:
        """Replace the digests in `value`. One with no successor becomes None, or is removed from its list."""
        if isinstance(value, str):
            return self.successors.get(value, value)
        if isinstance(value, list):
            return [new for each in value if (new := self.replaced(each)) is not None or each is None]
        if isinstance(value, dict):
            changed = {name: self.replaced(each) for name, each in value.items()}
            return None if "key" in changed and changed["key"] is None else changed
        return value

    def _add_line(self, old: str, new: str) -> None:
        forms = [(form(old), form(new)) for form in (statement, gist, meaning)]
        forms += [(other, meaning(new)) for other in meanings(old) - meanings(new)]
        for old_form, new_form in forms:
            if old_form:
                self._add_subject(old_form, new_form)
                self._add_digest(version_of(old_form), version_of(new_form))

    def _add_findings(self, before: str, after: str) -> None:
        counter = counter_for()
        for layout in (Layout(), ENTRIES) if SEPARATOR in before else (Layout(),):
            remaining = checks.in_wording(after, counter, layout)
            keys = {finding.key for finding in remaining}
            in_its_place = {(finding.kind, finding.line): finding.key for finding in remaining}
            for finding in checks.in_wording(before, counter, layout):
                if finding.key not in keys:
                    self.successors[finding.key] = in_its_place.get((finding.kind, finding.line))

    def _add_digest(self, old: str, new: str | None) -> None:
        if old != new:
            self.successors.setdefault(old, new)
            self._add_subject(old, new)

    def _add_subject(self, old: str, new: str | None) -> None:
        if old and old != new:
            for kind in FindingKind:
                self.successors.setdefault(_key(kind, old), None if new is None else _key(kind, new))


def _key(kind: FindingKind, subject: str) -> str:
    return Finding.about(kind, None, subject, "").key
