"""The buffer: an agent's short-term memory."""
