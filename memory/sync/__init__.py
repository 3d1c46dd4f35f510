"""The `sync` command, which mirrors this machine's agents on a server. It needs no Django."""
