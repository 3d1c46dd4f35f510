"""When an agent's folder is copied and the original is then deleted, the copy inherits the original's policy.

Equal lines do not prove that it is the same agent, so it inherits no history, tokens or roles. Once a person
sets the copy's policy, it no longer inherits one.
"""

from collections import Counter, defaultdict
from itertools import islice

from django.db.models import Count, OuterRef, Subquery

from memory.core.store import user_folders
from memory.core.store.shared import SharedFile
from memory.core.store.snapshot import Snapshot
from memory.core.text import split_lines
from memory.core.writes import decisions_json, policy
from memory.models import Action, AgentRecord, Text, Version
from memory.services import audit, decisions_file

_MOST_USERS_COMPARED = 50


def telling_lines(text: str, template: str = "") -> set[str]:
    """The lines that can identify an agent. Headings and the template's lines are common to many agents."""
    lines = {line.strip() for line in split_lines(text) if not line.startswith("#")}
    return lines.difference([""], map(str.strip, split_lines(template)))


def is_most_of(common: int, lines: int) -> bool:
    return common > 0 and 2 * common >= lines


class Originals:
    """The agents whose policy is stricter than the default, indexed by the lines that they last had."""

    def __init__(self, default: str) -> None:
        stricter = [each for each in policy.BY_STRICTNESS if policy.is_stricter(each, than=default)]
        # Synced agents are excluded, since the same lines are often on several machines.
        self._stricter = AgentRecord.objects.filter(policy__in=stricter, machine="").exclude(
            runtime=SharedFile.name
        )
        self._having: dict[str, list[AgentRecord]] = defaultdict(list)
        self._lines: dict[AgentRecord, set[str]] = {}
        written = Version.objects.filter(memory=OuterRef("main"), deleted=False, stored_text__isnull=False)
        last = Subquery(written.order_by("-number").values("stored_text")[:1])
        by_text = {each.last_text: each for each in self._stricter.annotate(last_text=last) if each.last_text}
        for key, text in Text.objects.each_content(by_text):
            record = by_text[key]
            self._lines[record] = telling_lines(text, record.kind.template)
            for line in self._lines[record]:
                self._having[line].append(record)

    def of(self, new: Snapshot) -> AgentRecord | None:
        """The agent that a new one seems to be a copy of, judging by their lines or their users.

        If several match, an agent whose folder is gone is preferred, and then the strictest.
        """
        if not self._lines or new.location.machine or new.location.is_shared:
            return None
        lines = telling_lines(new.decoded.text, new.template) if new.contents else set()
        template = telling_lines(new.template)
        common = Counter(record for line in lines for record in self._having.get(line, ()))
        alike = [each for each in common if is_most_of(common[each], len(self._lines[each] - template))]
        users = list(islice(user_folders.memory_names(new.location.folder), _MOST_USERS_COMPARED))
        having = self._stricter.filter(memories__name__in=users).annotate(common=Count("memories"))
        alike += [each for each in having if is_most_of(each.common, len(users))]
        return max(
            alike,
            key=lambda each: (
                decisions_json.is_absent(each.path),
                policy.BY_STRICTNESS.index(each.policy),
                common[each],
            ),
            default=None,
        )


def settle_all() -> None:
    """Give each copy its original's policy, if the original's folder is gone."""
    for original in AgentRecord.objects.filter(copies__isnull=False).distinct():
        if decisions_json.is_absent(original.path):
            hand_down(original)


def settle(record: AgentRecord) -> None:
    """Like `settle_all`, for one copy. It also refreshes `record.policy`."""
    original = AgentRecord.objects.filter(pk=record.original_id).first() if record.original_id else None
    if original and decisions_json.is_absent(original.path):
        hand_down(original)
        record.refresh_from_db(fields=["policy", "original"])


def hand_down(original: AgentRecord) -> None:
    """Give the policy of an agent that is gone, or about to be deleted, to its copies."""
    if not original.copies.exists():
        return
    with decisions_file.changing():
        for copy in original.copies.select_for_update():
            if policy.is_stricter(original.policy, than=copy.policy):
                AgentRecord.objects.filter(pk=copy.pk).update(policy=original.policy)
                detail = f"From {copy.policy} to {original.policy}, as a copy of {original}, which is gone"
                audit.record(audit.UNKNOWN, Action.POLICY, detail, copy)
        original.copies.update(original=None)
