"""The shapes of what the pages send. The rules about it are in the services."""
