from memory.management.agent_commands import LocalCommand
from memory.shell.commands import ToolCommand


class Command(LocalCommand):
    definition = ToolCommand()
    help = definition.help
