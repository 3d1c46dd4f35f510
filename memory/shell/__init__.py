"""The agent's commands, with no Django, so that they can also work through a server and start quickly."""
