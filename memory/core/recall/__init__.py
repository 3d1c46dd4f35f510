"""Which facts of a memory matter for a message."""
