from datetime import datetime
from fractions import Fraction
from pathlib import Path

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from memory.core.text import plural

register = template.Library()


@register.filter
def counted(count: int, noun: str) -> str:
    return plural(count, noun)


@register.filter
def decimal(value: Fraction) -> str:
    """Two decimals, or more where rounding would put a value on the wrong side of a threshold."""
    return f"{float(value):.2f}" if (value * 100).denominator == 1 else f"{float(value):g}"


@register.filter
def percent(value: Fraction) -> str:
    return f"{float(value) * 100:.1f}%"


@register.filter
def short_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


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
