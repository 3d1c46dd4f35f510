from memory.management.agent_commands import LocalCommand
from memory.shell.commands import WriteCommand


class Command(LocalCommand):
    definition = WriteCommand()
    help = definition.help
