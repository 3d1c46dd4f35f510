"""Builds the packages that the dashboard serves, from the installed files, since they are in no registry."""

from pathlib import Path

TOP = Path(__file__).parents[2]  # the checkout, or site-packages

# The wheel has clients/ inside wunderland_site/, as it has templates/ and static/.
_IN_A_WHEEL = TOP / "wunderland_site" / "clients"
CLIENTS = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else TOP / "clients"
