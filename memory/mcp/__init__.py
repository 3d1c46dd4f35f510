"""MCP, through the official SDK. It takes a second to import, so only `server.py` imports it at the top."""
