"""The set-up on the Machines page: the `sync` command, and service files that keep it running."""

import plistlib
import re
import shlex
from dataclasses import dataclass

from memory.client_packages.command import command_wheel
from memory.core.errors import InvalidInput
from memory.core.messages import quoted
from memory.core.text import version_of
from memory.web.presenters.install_info import NAME
from memory.web.presenters.snippets import Snippet, download_url, powershell_quoted

DEFAULT_FOLDER = "~/work"

_ABSOLUTE = re.compile(r"~$|~?[/\\]|[A-Za-z]:[/\\]")
_UNIT = f"{NAME}-sync.service"
_LABEL = f"{NAME}.sync"
_RESTART_SECONDS = 60


def checked_folder(typed: str) -> str:
    """A service has no working folder, so a relative path would mean another place there."""
    folder = typed.strip() or DEFAULT_FOLDER
    if not (_ABSOLUTE.match(folder) and folder.isprintable() and len(folder) <= 500):
        raise InvalidInput(f"{quoted(folder)} is not a folder's full path. Give one like {DEFAULT_FOLDER}.")
    return folder


@dataclass(frozen=True)
class SyncSetup:
    machine: str
    url: str
    token: str
    folder: str  # `sync` expands a leading ~ itself

    @property
    def install(self) -> str:
        """The same in every shell."""
        return f"uv tool install '{download_url(self.url, command_wheel().file_name)}'"

    @property
    def command(self) -> str:
        folder = self.folder
        folder = f"~/{shlex.quote(folder[2:])}" if folder.startswith("~/") else shlex.quote(folder)
        variables = f"WUNDERLAND_URL={shlex.quote(self.url)} WUNDERLAND_TOKEN={self.token}"
        return f"{variables} {NAME} sync --under {folder}"

    @property
    def powershell(self) -> str:
        url, token, folder = map(powershell_quoted, (self.url, self.token, self.folder))
        return f"$env:WUNDERLAND_URL={url}; $env:WUNDERLAND_TOKEN={token}; {NAME} sync --under {folder}"

    @property
    def services(self) -> dict[str, list[Snippet]]:
        """The steps for each system."""
        file = self._token_file
        save_token = f"mkdir -p ~/.config/{NAME}\ninstall -m 600 /dev/null {file}\necho {self.token} > {file}"
        about_token = "Only you can read the file."
        plist = f"~/Library/LaunchAgents/{_LABEL}.plist"
        return {
            "Linux, with systemd": [
                Snippet("systemd-token", "Save the token", about_token, save_token),
                Snippet("systemd", "Save the unit", f"As ~/.config/systemd/user/{_UNIT}", self._unit()),
                Snippet(
                    "systemd-start",
                    "Start it",
                    f"It then runs while you are logged in. Its log: journalctl --user -u {_UNIT}",
                    f"systemctl --user daemon-reload\nsystemctl --user enable --now {_UNIT}",
                ),
            ],
            "macOS, with launchd": [
                Snippet("launchd-token", "Save the token", about_token, save_token),
                Snippet("launchd", "Save the property list", f"As {plist}", self._property_list()),
                Snippet(
                    "launchd-start",
                    "Start it",
                    f"It then runs while you are logged in. Its log is ~/Library/Logs/{_LABEL}.log",
                    f'launchctl bootstrap "gui/$(id -u)" {plist}',
                ),
            ],
        }

    @property
    def _token_file(self) -> str:
        """The name has a hash of the URL, so that one server's token never overwrites another's."""
        return f"~/.config/{NAME}/{self.machine}-{version_of(self.url)[:8]}"

    def _unit(self) -> str:
        folder = _systemd_quoted(self.folder).replace("$", "$$")  # only a command expands variables
        return f"""\
[Unit]
Description=Sync agents' memories with Wunderland Memory

[Service]
Environment=PATH=%h/.local/bin:/usr/local/bin:/usr/bin:/bin
Environment={_systemd_quoted(f"WUNDERLAND_URL={self.url}")}
Environment=WUNDERLAND_TOKEN_FILE={self._token_file}
ExecStart=/usr/bin/env {NAME} sync --under {folder}
Restart=always
RestartSec={_RESTART_SECONDS}

[Install]
WantedBy=default.target
"""

    def _property_list(self) -> str:
        # launchd does not expand the home folder, so a shell does. The folder stays an argument of its own.
        script = (
            'PATH="$HOME/.local/bin:/opt/homebrew/bin:/usr/local/bin:$PATH" '
            f'exec {NAME} "$@" 2>>"$HOME/Library/Logs/{_LABEL}.log"'
        )
        job = {
            "Label": _LABEL,
            "ProgramArguments": ["/bin/sh", "-c", script, "sh", "sync", "--under", self.folder],
            "EnvironmentVariables": {"WUNDERLAND_URL": self.url, "WUNDERLAND_TOKEN_FILE": self._token_file},
            "KeepAlive": True,
            "ThrottleInterval": _RESTART_SECONDS,
        }
        return plistlib.dumps(job, sort_keys=False).decode()


def _systemd_quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
