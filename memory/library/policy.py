"""Applies people's decisions to `Agent.open`. It has no reviewer, so it refuses what a server would hold."""

from pathlib import Path

from memory.core.errors import Forbidden
from memory.core.findings import checks
from memory.core.findings.changes import Rulings
from memory.core.findings.kinds import Finding
from memory.core.markdown.normalize import meanings
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import split_lines, version_of
from memory.core.writes import decisions_json, fingerprints, policy


class Guard:
    """Checks one write. Create it under the memory's lock: it raises for a frozen memory or for rules."""

    def __init__(self, location: Location, file: Path, own_facts: set[str]) -> None:
        if location.runtime.rules_file(location.memory) is not None:
            raise policy.kept_by_git(location)
        self._own_facts = own_facts
        self._decisions = decisions_json.load()
        own = self._decisions.own_policy(location)
        self._policy = self._decisions.policy_through_links(file, own)
        if self._policy == policy.FROZEN:
            raise policy.frozen(by_own_policy=own == self._policy)

    def check(self, old: Snapshot, text: str) -> None:
        """Raises for a write that the server would hold or refuse."""
        fingerprints.refuse_purged(text, old.text, fingerprints.grouped(self._decisions.purged))
        if text == old.text or not policy.may_hold(self._policy, uses_tools=True):
            return
        findings = self._findings(old, text)
        if policy.holds(self._policy, findings):
            risks = ", ".join(dict.fromkeys(finding.label.lower() for finding in findings if finding.risky))
            raise Forbidden(
                f"Nothing was written: under the policy {self._policy}, this write needs a "
                f"reviewer{f' ({risks})' if risks else ''}, and `Agent.open` cannot hold it for one. Use "
                "`Agent.connect`, and the write will become a proposal."
            )

    def _findings(self, old: Snapshot, text: str) -> list[Finding]:
        """With no history to ask, any line that this writer did not write may be a person's."""
        location = old.location
        rejected = self._decisions.rejected_in(location)
        said = (each for line in split_lines(text) for each in meanings(line)) if rejected else ()
        rulings = Rulings(unwanted={each: "" for each in said if version_of(each) in rejected})
        has_users = not location.user and any(location.of_each_user())
        return [
            *checks.brought_by(old, old.text, text, rulings),
            *policy.risks_of(
                policy.Writer.TOOL,
                old.text,
                text,
                lambda keys: keys - self._own_facts if old.has_file else (),
                reaches_several_users=has_users,
            ),
        ]
