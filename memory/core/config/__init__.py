"""Reading and editing an agent's config."""
