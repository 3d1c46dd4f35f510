"""The one path by which the server changes a memory file."""
