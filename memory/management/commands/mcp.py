from memory.management.agent_commands import LocalCommand
from memory.shell.commands import McpCommand


class Command(LocalCommand):
    definition = McpCommand()
    help = definition.help
