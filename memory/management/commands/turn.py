from memory.management.agent_commands import LocalCommand
from memory.shell.commands import TurnCommand


class Command(LocalCommand):
    definition = TurnCommand()
    help = definition.help
