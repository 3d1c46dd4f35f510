"""Building a prompt within a token budget."""
