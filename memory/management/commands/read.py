from memory.management.agent_commands import LocalCommand
from memory.shell.commands import ReadCommand


class Command(LocalCommand):
    definition = ReadCommand()
    help = definition.help
