"""How the server is reached: its trusted proxies, its last address, and whether its settings are safe."""

import ipaddress
import os
import re
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.urls import reverse

from memory.core import files
from memory.core.environment import environment
from memory.core.errors import InvalidInput

DEFAULT_PORT = 8000

_WITH_PORT = re.compile(r"([0-9.]+|\[.+\])(?::[0-9]+)?")


def is_trusted_proxy(address: str) -> bool:
    try:
        return any(_parsed(address) in ipaddress.ip_network(each) for each in settings.TRUSTED_PROXIES)
    except ValueError:
        return False


def client_address(proxy: str, forwarded_for: str) -> str:
    """The client's address, from X-Forwarded-For. Entries before the first untrusted hop are ignored."""
    client = proxy
    for hop in reversed(forwarded_for.split(",")):
        if not is_trusted_proxy(client):
            break
        try:
            client = str(_parsed(hop))
        except ValueError:  # a value such as "unknown": use the proxy's address instead
            break
    return client


def _parsed(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Parse an address. Some proxies add the port, and a dual-stack one writes IPv4 as IPv6."""
    address = address.strip()
    with_port = _WITH_PORT.fullmatch(address)
    parsed = ipaddress.ip_address(with_port[1].strip("[]") if with_port else address)
    if isinstance(parsed, ipaddress.IPv6Address) and parsed.ipv4_mapped:
        return parsed.ipv4_mapped
    return parsed


def is_exposed(host: str) -> bool:
    local = host in ("localhost", "::1") or host.startswith("127.")
    return not local or any(
        (settings.PUBLIC_URL, settings.TRUSTED_PROXIES, settings.EXTRA_HOSTS, settings.PROXY_USER_HEADER)
    )


def check(host: str) -> None:
    if not is_exposed(host):
        return
    if not settings.PUBLIC_URL.startswith("https://") or not settings.TRUSTED_PROXIES:
        raise InvalidInput(
            "Passwords and tokens need TLS when other machines can connect. Put a TLS proxy in front of the "
            "server. Set WUNDERLAND_PUBLIC_URL to the proxy's https:// address, and "
            "WUNDERLAND_TRUSTED_PROXIES to the address that it connects from."
        )
    try:
        too_wide = any(ipaddress.ip_network(each).prefixlen == 0 for each in settings.TRUSTED_PROXIES)
    except ValueError:
        too_wide = True
    if too_wide or "*" in settings.ALLOWED_HOSTS:
        raise InvalidInput(
            "WUNDERLAND_TRUSTED_PROXIES and WUNDERLAND_ALLOWED_HOSTS must not allow everyone. Name the "
            "proxies by address, such as 127.0.0.1 or 10.0.0.0/24, and the hosts by name."
        )
    shares_database = connection.vendor != "sqlite"
    if len(settings.SECRET_KEY) < 50 or (shares_database and not os.environ.get("WUNDERLAND_SECRET_KEY")):
        raise InvalidInput(
            "Set WUNDERLAND_SECRET_KEY to 50 or more random characters, the same on every machine."
        )


def remember_url(url: str) -> None:
    with files.locked(_path()):
        files.replace(_path(), url.encode())


def last_url() -> str:
    contents = files.read(_path())
    return contents.data.decode(errors="replace") if contents else f"http://127.0.0.1:{DEFAULT_PORT}"


def sign_in_link(url: str, token: str) -> str:
    return url.rstrip("/") + reverse("login", query={"token": token})


def _path() -> Path:
    return environment().data_dir / "address"
