"""Reads the JSON that a client sends to a hook, and works out which session the hook belongs to."""

import hashlib
import json
import os
import socket
from typing import NamedTuple


class HookEvent(NamedTuple):
    session: str
    message: str | None  # None if the event is not a turn, as at the start of a conversation
    is_new_window: bool = False  # a new window may get the session name of one that has closed


def event_in(text: str) -> HookEvent | None:
    """None if the text is a plain message, and not a hook's JSON."""
    try:
        sent = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(sent, dict) or not isinstance(sent.get("session_id"), str):
        return None
    session = sent["session_id"]
    if session == os.environ.get("CLAUDE_CODE_SESSION_ID"):
        session = window_session()
    message = sent.get("prompt")
    is_new_window = session not in ("", sent["session_id"]) and sent.get("source") in ("startup", "resume")
    return HookEvent(session, message if isinstance(message, str) else None, is_new_window)


def window_session() -> str:
    """The session of the Claude Code window that started this process. Empty if none did.

    Claude Code 2.1.358 gives its hooks and MCP servers the conversation's id. But /clear makes a new id and
    keeps the MCP server, which is never told. Both are also given the path of a socket, and that lasts as
    long as the window. The path serves only as a name: the socket is never opened. It holds a process
    id, so a later window may get the same.
    """
    window = os.environ.get("CLAUDE_CODE_MESSAGING_SOCKET")
    if not window:
        return ""
    return f"claude-{hashlib.sha256(os.fsencode(socket.gethostname() + window)).hexdigest()[:10]}"
