"""MCP, through the official SDK. Importing that takes a second, so it is done only when needed."""
