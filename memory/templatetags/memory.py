"""The filters and tags of our pages."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from fractions import Fraction
from itertools import zip_longest
from urllib.parse import urlsplit

from django import template
from django.conf import settings
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from memory.core.findings.injection import made_visible
from memory.core.findings.kinds import Finding
from memory.core.findings.secrets import masked, masked_below_labels
from memory.core.markdown.phrases import split_at
from memory.core.markdown.pin_marker import is_pinned
from memory.core.merge.diff import Diff, Row
from memory.core.messages import plural, short_path, shorten
from memory.models import AgentRecord, MemoryRecord, Policy
from memory.services import lookups
from memory.services.access import OpenAgent
from memory.services.agents import added_agents, open_agents
from memory.services.history import texts
from memory.services.index.summary import NEARLY_FULL_PERCENT
from memory.services.machines import conflicts, registry
from memory.services.review.outcomes import Prospect
from memory.services.tidying import finding_fixes
from memory.services.tidying.finding_fixes import Explained
from memory.services.writes import proposals
from memory.templatetags import diff_pages

register = template.Library()


@register.filter
def decimal(value: Fraction) -> str:
    """Two decimals, or more where rounding would put a value on the wrong side of a threshold."""
    return f"{float(value):.2f}" if (value * 100).denominator == 1 else f"{float(value):g}"


@register.filter
def percent(value: Fraction) -> str:
    return f"{float(value) * 100:.1f}%"


@register.filter
def nearly_full(percent_used: int) -> bool:
    return percent_used >= NEARLY_FULL_PERCENT


@register.filter
def signed(value: int) -> str:
    return f"{value:+,}".replace("-", "−") if value else "±0"


@register.filter
def ago(moment: datetime) -> SafeString:
    recent = (timezone.now() - moment).total_seconds() < 60
    words = "just now" if recent else str(naturaltime(moment)).partition(",")[0].removesuffix(" ago") + " ago"
    return format_html(
        '<time datetime="{}" title="{} UTC">{}</time>',
        moment.isoformat(),
        f"{moment:%Y-%m-%d %H:%M:%S}",
        words,
    )


@register.filter
def age(moment: datetime) -> str:
    minutes = int((timezone.now() - moment).total_seconds() // 60)
    if minutes < 60:
        return f"{max(minutes, 1)} min"
    return f"{minutes // 60} h" if minutes < 24 * 60 else f"{minutes // (24 * 60)} d"


@register.filter
def shown(text: str) -> str:
    """A line of memory for a list: secrets masked, and hidden characters spelt out."""
    return made_visible(masked(text))


@register.filter
def shown_in(line: str, source: str | MemoryRecord) -> str:
    """Like `shown`, for a whole line. `source` is its text or its memory, which has the label above it."""
    around = [source] if isinstance(source, str) else texts.with_line(source, line)
    return shown(masked_below_labels(line, around))


@register.filter
def shown_spans(row: Row) -> list[tuple[str, bool]]:
    return row.spans if shown(row.text) == row.text else [(shown(row.text), False)]


@register.filter
def shown_rows(rows: Iterable[Row]) -> str:
    return "\n".join(shown(row.text) for row in rows)


@register.filter
def proposing(record: AgentRecord) -> str:
    """The start of a button that changes a memory, which under review only makes a proposal."""
    return "Propose: " if record.policy == Policy.REVIEW else ""


@register.filter
def at(mapping: Mapping[object, object] | None, key: object) -> object:
    return mapping.get(key) if mapping else None


@register.filter
def marking(text: str, phrase: str) -> SafeString:
    return _wrap_every_second("mark", split_at(phrase, text))


@register.filter
def with_code(message: str) -> SafeString:
    """One of our own messages, with the text between backticks formatted as code."""
    return _wrap_every_second("code", re.split("`([^`]+)`", message))


@register.filter
def on_line(findings: Iterable[Finding] | None, number: int | None) -> list[Finding]:
    return [finding for finding in findings or () if number and finding.line == number]


@register.filter
def fact_key(diff: Diff, row: Row) -> str:
    """Identifies a changed row by its side, its wording and its path, which stay the same when it moves."""
    if row.new_number:
        return f"+{diff.new.fact_keys.get(row.new_number - 1, '')}"
    return f"-{diff.old.fact_keys.get((row.old_number or 0) - 1, '')}"


@register.simple_tag(takes_context=True)
def diff_page(context: template.Context, diff: Diff) -> diff_pages.DiffPage:
    request = context.get("request")
    asked = request.GET.get("part", "") if request else ""
    return diff_pages.page_of(diff, lookups.row_id(asked))


@register.simple_tag
def own_proposal(agent: OpenAgent) -> Prospect | None:
    proposal = proposals.pending(agent)
    return Prospect(proposal) if proposal else None


@register.simple_tag
def explained(findings: Sequence[Finding], memory: MemoryRecord | str, draft: str) -> list[Explained]:
    """The findings with their fixes. `memory` is "" if the template has no such variable."""
    if isinstance(memory, str):
        return [Explained(finding) for finding in findings]
    return finding_fixes.explained(memory, findings, draft or None)


register.simple_tag(registry.arrivals, name="arrivals_of")
register.simple_tag(conflicts.unsettled, name="unsettled_conflicts")
register.simple_tag(open_agents.memories_of)
register.filter("counted", plural)
register.filter("pinned", is_pinned)
register.filter(short_path)
register.filter("shell_quoted", shlex.quote)
register.filter(shorten)  # for long lists, since `truncatechars` looks at every character
register.filter("removable", added_agents.is_removable)
register.filter("linked", added_agents.is_linked)


@register.simple_tag
def provider_name() -> str:
    """The host of the OpenID Connect provider. Empty if there is none."""
    return urlsplit(settings.OIDC_ISSUER).hostname or ""


def _wrap_every_second(tag: str, pieces: list[str]) -> SafeString:
    tagged = (format_html("<{0}>{1}</{0}>", tag, each) for each in pieces[1::2])
    return format_html_join("", "{}{}", zip_longest(pieces[::2], tagged, fillvalue=""))
