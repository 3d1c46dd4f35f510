"""The least that a server on the MCP SDK can be."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("minimal")


@server.tool()
def hello() -> str:
    return "hello"


server.run()
