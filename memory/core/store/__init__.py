"""Finding, reading and replacing an agent's files."""
