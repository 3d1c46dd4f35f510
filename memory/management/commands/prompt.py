from memory.management.agent_commands import LocalCommand
from memory.shell.commands import PromptCommand


class Command(LocalCommand):
    definition = PromptCommand()
    help = definition.help
